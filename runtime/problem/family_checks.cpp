#include "runtime/problem/family_checks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>

#include "lang/error.hpp"
#include "runtime/analysis/element_set.hpp"
#include "runtime/analysis/test_point.hpp"
#include "runtime/distributions/compiled_family.hpp"
#include "runtime/distributions/registry.hpp"
#include "runtime/distributions/univariate.hpp"
#include "runtime/types/tuning/family_checks.hpp"

namespace conjux {
namespace {

constexpr const FamilyCheckTuning& kFamilyCheck = kDefaultFamilyCheckTuning;

// The values of each parameter.
using ArgumentValues = std::vector<std::vector<double>>;

bool is_testable(const Family& family) {
  return family.rank == 0 && family.proper && !family.determined && !is_built_in(family);
}

bool are_close(double a, double b, double tolerance) {
  return std::isfinite(a - b) && std::abs(a - b) <= tolerance * std::max(a, b);
}

Family make_density_only(Family family) {
  family.log_cdf = {};
  family.draw = {};
  family.draw_between = {};
  return family;
}

// Numerical checks of a family at fixed arguments, using only its density as the reference.
class FamilyChecker {
 public:
  FamilyChecker(const Family& family, const ArgumentValues& point)
      : family_(family),
        density_only_(make_density_only(family)),
        values_(point.begin(), point.end()),
        numerics_(density_only_, get_sizes(point)),
        compiled_(family, get_sizes(point)) {
    numerics_.set_arguments(Values{values_});
    compiled_.set_arguments(Values{values_});
  }

  // Without a `require` clause, only a NaN density shows that the arguments are invalid.
  bool is_valid() {
    if (!numerics_.is_valid()) return false;
    const double lower = numerics_.get_lower_bound();
    const double upper = numerics_.get_upper_bound();
    const double start = std::isfinite(lower) ? lower : std::min(upper - 3, -1.0);
    const double step = family_.is_discrete() ? 1 : std::min((upper - start) / 3, 1.0);
    return std::ranges::any_of(std::array{1, 2}, [&](int step_count) {
      return !std::isnan(
          compiled_(CompiledFamily::FormulaKind::LogDensity, std::min(start + step_count * step, upper)));
    });
  }

  double compute_total_mass() { return numerics_.compute_total_mass(); }
  bool is_quadrature_verified() { return numerics_.is_quadrature_verified(); }

  // The quadrature tolerance: it misses the mass of a singularity within rounding error of a bound of the support.
  double compute_tolerance() {
    double missed_mass = 0;
    for (const auto& [end, direction] :
         {std::pair(numerics_.get_lower_bound(), 1), std::pair(numerics_.get_upper_bound(), -1)}) {
      const double gap = 1e-13 * std::abs(end);
      if (gap > 0 && std::isfinite(gap)) missed_mass += gap * std::exp(numerics_.log_density(end + direction * gap));
    }
    return std::min(kFamilyCheck.base_tolerance + 10 * missed_mass, kFamilyCheck.max_tolerance);
  }

  // " at rate = 2"
  [[nodiscard]] std::string format_arguments() const {
    std::vector<std::string> parts;
    for (std::size_t k = 0; k < values_.size(); ++k) {
      const Parameter& parameter = family_.parameters[k];
      const std::string numbers = fmt::format("{:.4g}", fmt::join(values_[k], ", "));
      parts.push_back(parameter.name + " = " + (parameter.rank > 0 ? "[" + numbers + "]" : numbers));
    }
    return parts.empty() ? "" : fmt::format(" at {}", fmt::join(parts, ", "));
  }

  void validate_cdf(const Span& location) {
    if (!family_.log_cdf) return;
    for (const double x : compute_test_quantiles()) {
      const double expected = std::exp(numerics_.log_cdf(x));
      const double actual = std::exp(compiled_(CompiledFamily::FormulaKind::LogCdf, x));
      if (std::abs(actual - expected) <= compute_tolerance()) continue;
      throw Error(
          location,
          fmt::format("the cdf of {} gives {:.6g} for {:.6g}{}, but its density integrates to {:.6g} up to there",
                      family_.name, actual, x, format_arguments(), expected),
          "Correct the cdf, or leave it out: it is then computed from the density.");
    }
  }

  void validate_draws(const Span& location, Random& random, std::size_t count) {
    if (!family_.draw) return;
    const auto make_error = [&](const std::string& detail) {
      return Error(
          location,
          fmt::format("the random draws of {}{} do not follow its density: {}", family_.name, format_arguments(),
                      detail),
          "Correct the generator, or leave it out: draws are then made by inverting the distribution function.");
    };
    std::vector<double> draws(count);
    for (double& x : draws) {
      family_.draw(random, Values{values_}, {&x, 1});
      if (!(x >= numerics_.get_lower_bound() && x <= numerics_.get_upper_bound()) ||
          (family_.is_discrete() && x != std::floor(x))) {
        throw make_error(fmt::format("{:.6g} is outside its support", x));
      }
    }
    const auto n = static_cast<double>(count);
    for (const double x : compute_test_quantiles()) {
      const double expected = std::exp(numerics_.log_cdf(x));
      const double fraction = static_cast<double>(std::ranges::count_if(draws, [x](double y) { return y <= x; })) / n;
      if (std::abs(fraction - expected) <=
          kFamilyCheck.max_standard_errors * (std::sqrt(expected * (1 - expected) / n) + 1 / n))
        continue;
      throw make_error(
          fmt::format("{:.1f}% are at most {:.6g}, where {:.1f}% should be", 100 * fraction, x, 100 * expected));
    }
  }

 private:
  static std::vector<std::size_t> get_sizes(const ArgumentValues& point) {
    std::vector<std::size_t> sizes;
    for (const auto& values : point) sizes.push_back(values.size());
    return sizes;
  }

  std::vector<double> compute_test_quantiles() {
    std::vector<double> points;
    for (const double p : {0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99}) points.push_back(numerics_.quantile(p));
    // Doubles have too little resolution near a singularity at a bound of the support.
    const auto is_near_bound = [&](double x, double end) {
      return !family_.is_discrete() && std::abs(x - end) < 1e-6 * std::abs(x);
    };
    std::erase_if(points, [&](double x) {
      return !(x < numerics_.get_upper_bound()) || is_near_bound(x, numerics_.get_lower_bound()) ||
             is_near_bound(x, numerics_.get_upper_bound());
    });
    return points;
  }

  const Family& family_;
  Family density_only_;
  std::vector<std::span<const double>> values_;
  Univariate numerics_;
  CompiledFamily compiled_;
};

// One row of one statement, with the arguments that it can take.
struct FamilyUse {
  const Relation* relation;
  const Distribution* distribution;
  Distribution row;
  bool has_latent_arguments = false;
  std::vector<ArgumentValues> points;
};

std::vector<FamilyUse> select_test_rows(const Model& model) {
  std::vector<FamilyUse> uses;
  for (const Relation& relation : model.relations) {
    for (const Distribution& distribution : relation.distribution.branches) {
      if (!is_testable(*distribution.family)) continue;
      const auto is_shared = [](const Array& argument) { return argument.row_count == 1; };
      const std::size_t count = std::ranges::all_of(distribution.arguments, is_shared)
                                    ? 1
                                    : std::min(relation.row_count, kFamilyCheck.max_row_count);
      for (std::size_t i = 0; i < count; ++i) {
        FamilyUse use{
            &relation, &distribution,
            take_rows(distribution, IndexList::make_single(i * (relation.row_count - 1) / std::max(count - 1, 1UL)))};
        use.has_latent_arguments =
            std::ranges::any_of(use.row.arguments, [](const Array& a) { return !a.cells.is_constant(); });
        uses.push_back(std::move(use));
      }
    }
  }
  return uses;
}

// Returns nullopt if a latent argument is so extreme that a failure could be quadrature error.
std::optional<ArgumentValues> evaluate_arguments(const Distribution& row, const State& state) {
  ArgumentValues point;
  for (const Array& argument : row.arguments) {
    point.push_back(evaluate(Column{argument.cells, argument.size()}, state));
    const auto is_moderate = [](double x) {
      return x == 0 || (std::abs(x) < kFamilyCheck.max_argument_magnitude &&
                        std::abs(x) > 1 / kFamilyCheck.max_argument_magnitude);
    };
    if (!argument.cells.is_constant() && !std::ranges::all_of(point.back(), is_moderate)) return std::nullopt;
  }
  return point;
}

// Random test values for `parameter`: positive in early attempts, as positivity is the usual omitted `require`.
std::vector<double> generate_argument(const Parameter& parameter, std::size_t size, bool is_integer, int attempt,
                                      Random& random) {
  const double scale = 1 + attempt / 40.0;
  std::vector<double> values(size);
  for (double& x : values) {
    x = std::round(100 * std::exp(scale * (3 * random.uniform() - 1.5))) / 100;
    if (is_integer || (attempt > 20 && random.uniform() < 0.25)) x = std::ceil(4 * x);
    if (attempt % 4 == 3 && random.uniform() < 0.5) x = -x;
  }
  std::ranges::sort(values);
  if (parameter.rank > 0 && attempt % 2 == 0) {
    const double sum = std::accumulate(values.begin(), values.end(), 0.0);
    for (double& x : values) x /= sum;
  }
  return values;
}

// Which parameters bound a discrete family's support, as a number of trials does.
std::vector<bool> find_count_parameters(const Family& family, const ArgumentValues& sizes) {
  std::vector<Array> arguments;
  std::size_t element_count = 0;
  for (const auto& values : sizes) {
    const std::size_t size = values.size();
    arguments.push_back({make_load(IndexList::make_strided(element_count, size)),
                         Shape(family.parameters[arguments.size()].rank, size)});
    element_count += size;
  }
  const auto [lower, upper] = family.get_support({arguments});
  ElementSet bounds(find_read_elements(std::array{lower, upper}));
  std::vector<bool> is_integer;
  for (const Array& argument : arguments)
    is_integer.push_back(family.is_discrete() && bounds.is_read_by(argument.cells));
  return is_integer;
}

// Adds valid points until there are `count`. If `row` is not null, its constant arguments are kept.
void add_random_points(const Family& family, const Distribution* row, std::size_t count, Random& random,
                       std::vector<ArgumentValues>& points) {
  ArgumentValues point;
  for (std::size_t k = 0; k < family.parameters.size(); ++k) {
    if (family.parameters[k].rank > 1) return;
    const std::size_t default_size = family.parameters[k].rank > 0 ? kFamilyCheck.default_vector_size : 1;
    point.emplace_back(row != nullptr ? row->arguments[k].size() : points.empty() ? default_size : points[0][k].size());
  }
  const std::vector<bool> is_integer = find_count_parameters(family, point);
  for (int attempt = 0; attempt < kFamilyCheck.max_point_attempts && points.size() < count; ++attempt) {
    for (std::size_t k = 0; k < point.size(); ++k) {
      const bool is_constant = row != nullptr && row->arguments[k].cells.is_constant();
      point[k] = is_constant ? evaluate(Column{row->arguments[k].cells, point[k].size()}, State())
                             : generate_argument(family.parameters[k], point[k].size(), is_integer[k], attempt, random);
    }
    if (std::ranges::count(points, point) == 0 && FamilyChecker(family, point).is_valid()) points.push_back(point);
  }
}

std::vector<FamilyUse> collect_uses(const Model& model, Random& random) {
  std::vector<FamilyUse> uses = select_test_rows(model);
  const auto needs_more_points = [](const FamilyUse& use) {
    return use.points.size() < (use.has_latent_arguments ? kFamilyCheck.points_per_use : 1);
  };
  for (const double scale : kFamilyCheck.test_point_scales) {
    if (std::ranges::none_of(uses, needs_more_points)) break;
    State state(model.element_count);
    draw_test_point(model, random, scale, state);
    for (FamilyUse& use : uses) {
      const std::optional<ArgumentValues> point =
          needs_more_points(use) ? evaluate_arguments(use.row, state) : std::nullopt;
      if (point && std::ranges::count(use.points, *point) == 0 &&
          FamilyChecker(*use.distribution->family, *point).is_valid()) {
        use.points.push_back(*point);
      }
    }
  }
  for (FamilyUse& use : uses) {
    if (use.has_latent_arguments && use.points.empty())
      add_random_points(*use.distribution->family, &use.row, kFamilyCheck.points_per_use, random, use.points);
  }
  return uses;
}

constexpr std::string_view kMissingTermHint =
    "Its log density needs every term, those that involve only the parameters too. Check its support as well, and "
    "rule out with `require` the arguments that it is not meant for.";

// Returns whether the total mass is 1.
bool require_constant_mass(const FamilyUse& use, Random& random) {
  const Family& family = *use.distribution->family;
  const Relation& relation = *use.relation;
  FamilyChecker first(family, use.points[0]);
  const double mass = first.compute_total_mass();
  const std::string message = fmt::format("{} integrates to {:.6g}{}", family.name, mass, first.format_arguments());
  for (const ArgumentValues& point : std::span(use.points).subspan(1)) {
    FamilyChecker other(family, point);
    const double other_mass = other.compute_total_mass();
    if (are_close(mass, other_mass, first.compute_tolerance() + other.compute_tolerance())) continue;
    throw Error(relation.span,
                fmt::format("{}, and to {:.6g}{}, so the posterior would be wrong", message, other_mass,
                            other.format_arguments()),
                kMissingTermHint);
  }
  const bool is_normalised = are_close(mass, 1, first.compute_tolerance());
  if (!is_normalised && !relation.distribution.selector.is_constant()) {
    throw Error(relation.span, message + ", not to 1, so the choice between the distributions would be wrong",
                kMissingTermHint);
  }
  if (!std::isfinite(mass)) return false;
  if (!is_normalised && relation.status != ObservationStatus::Observed && !first.is_quadrature_verified()) {
    throw Error(relation.span, message + ", not to 1, and its density is too irregular to rule out mass elsewhere",
                kMissingTermHint);
  }
  if (use.distribution->truncation || use.distribution->censoring) first.validate_cdf(relation.span);
  if (relation.status != ObservationStatus::Observed)
    first.validate_draws(relation.span, random, kFamilyCheck.use_draw_count);
  return is_normalised;
}

std::string check_family(const Family& family, const Span& location, std::span<const FamilyUse> uses, Random& random) {
  std::vector<ArgumentValues> points;
  for (const FamilyUse& use : uses) {
    for (const ArgumentValues& point : use.points) {
      if (use.distribution->family == &family && points.size() < kFamilyCheck.max_model_points &&
          std::ranges::count(points, point) == 0) {
        points.push_back(point);
      }
    }
  }
  points.insert(points.end(), family.examples.begin(), family.examples.end());
  add_random_points(family, nullptr, points.size() + kFamilyCheck.random_point_count, random, points);
  if (points.empty()) {
    throw Error(location,
                fmt::format("found no arguments at which {} is defined, so it cannot be checked", family.name),
                "Check its requirements and its support, or use it in the model with valid arguments.");
  }
  for (const ArgumentValues& point : points) {
    FamilyChecker checker(family, point);
    if (const double mass = checker.compute_total_mass(); !are_close(mass, 1, checker.compute_tolerance())) {
      throw Error(location,
                  fmt::format("{} integrates to {:.6g}{}, not to 1", family.name, mass, checker.format_arguments()),
                  kMissingTermHint);
    }
    checker.validate_cdf(location);
    checker.validate_draws(location, random, kFamilyCheck.family_draw_count);
  }
  return fmt::format("{} {} to 1{}{}{}.", family.name, family.is_discrete() ? "sums" : "integrates",
                     points.size() > 1 ? fmt::format(" at {} values of its parameters", points.size()) : "",
                     family.log_cdf ? "; its cdf agrees with its density" : "",
                     family.draw ? "; its random draws follow its density" : "");
}

}  // namespace

bool require_normalised(const Model& model, std::uint64_t seed) {
  Random random(seed, 0);
  bool all_normalised = true;
  for (const FamilyUse& use : collect_uses(model, random)) {
    if (!use.points.empty() && !require_constant_mass(use, random)) all_normalised = false;
  }
  return all_normalised;
}

std::vector<std::string> check_families(const Model& model, std::uint64_t seed) {
  Random random(seed, 0);
  const std::vector<FamilyUse> uses = collect_uses(model, random);
  std::vector<std::string> verified;
  std::vector<const Family*> checked;
  const auto check_once = [&](const Family& family, const Span& location) {
    if (std::ranges::count(checked, &family) > 0) return;
    checked.push_back(&family);
    verified.push_back(check_family(family, location, uses, random));
  };
  for (std::size_t k = 0; k < model.families.size(); ++k) {
    check_once(*model.families[k], model.program->distributions[k].span);
  }
  for (const FamilyUse& use : uses) check_once(*use.distribution->family, use.relation->span);
  return verified;
}

}  // namespace conjux
