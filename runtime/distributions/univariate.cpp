#include "runtime/distributions/univariate.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <tuple>

#include "runtime/distributions/compiled_family.hpp"
#include "runtime/distributions/constraint.hpp"
#include "runtime/distributions/inversion.hpp"
#include "runtime/distributions/quadrature.hpp"
#include "runtime/distributions/registry.hpp"
#include "runtime/math/special.hpp"

namespace conjux {
namespace {

using FormulaKind = CompiledFamily::FormulaKind;

// One bound of a truncated distribution, and the smaller of the family's two tail probabilities there.
struct TruncationBound {
  Tail tail;
  double log_probability;

  // The log mass between this bound and a point whose same tail has `other_log_probability`.
  [[nodiscard]] double compute_log_mass_to(double other_log_probability) const {
    const auto [smaller, larger] = std::minmax(log_probability, other_log_probability);
    return smaller == -kInfinity ? larger : larger + special::log1m_exp(smaller - larger);
  }
};

struct TruncatedSupport {
  double lower;
  double upper;
  bool is_truncated;
};

struct Normaliser {
  double log_mass = 0;
  std::optional<std::array<TruncationBound, 2>> bounds;  // set if the family's closed-form CDF is accurate enough
};

}  // namespace

class Univariate::Impl {
 public:
  Impl(const Family& family, std::vector<std::size_t> sizes) : family(family), compiled(family, std::move(sizes)) {}

  void set_truncation(double lower, double upper, bool arguments_changed) {
    if (!arguments_changed && lower == lower_ && upper == upper_) return;
    lower_ = lower;
    upper_ = upper;
    support_.reset();
    normaliser_.reset();
    quadrature_.reset();
  }

  const TruncatedSupport& get_support() {
    if (support_) return *support_;
    const double first = compiled(FormulaKind::LowerBound);
    const double last = compiled(FormulaKind::UpperBound);
    const double lower = std::max(family.is_discrete() ? std::ceil(lower_) : lower_, first);
    const double upper = std::min(family.is_discrete() ? std::floor(upper_) : upper_, last);
    return support_.emplace(TruncatedSupport{lower, upper, lower > first || upper < last});
  }

  bool has_valid_arguments() {
    for (std::size_t k = 0; k < family.parameters.size(); ++k) {
      if (!satisfies_constraint(family.parameters[k].constraint, compiled.get_arguments().arrays[k])) return false;
    }
    if (family.requirements && compiled(FormulaKind::Requirements) != 1) return false;
    return family.is_discrete() ? get_support().lower <= get_support().upper
                                : get_support().lower < get_support().upper;
  }

  Quadrature integrate(double lower, double upper) {
    constexpr std::size_t kMaxHints = 64;
    const auto elements = compiled.get_elements();
    const auto evaluate_log_density = [this](double x) { return compiled(FormulaKind::LogDensity, x); };
    // The scan finds every mode of a built-in family: there is only one, or each is at the value of an argument.
    EnclosureEvaluator* enclosure = is_built_in(family) ? nullptr : &compiled.get_enclosure();
    return {{evaluate_log_density, lower, upper, family.is_discrete(), enclosure},
            elements.first(std::min(elements.size(), kMaxHints))};
  }

  const Quadrature& get_quadrature() {
    return quadrature_ ? *quadrature_ : quadrature_.emplace(integrate(get_support().lower, get_support().upper));
  }

  // The log normalising constant of the family's density after truncation.
  double get_log_mass() { return get_support().is_truncated || !family.proper ? get_normaliser().log_mass : 0; }

  double log_cdf(double x, Tail tail) {
    const bool is_lower_tail = tail == Tail::Lower;
    if (family.is_discrete()) x = std::floor(x);
    if (x >= get_support().upper) return is_lower_tail ? 0 : -kInfinity;
    if (x == -kInfinity || (family.is_discrete() ? x < get_support().lower : x <= get_support().lower))
      return is_lower_tail ? -kInfinity : 0;
    if (std::isnan(x)) return x;
    const auto& [log_mass, bounds] = get_normaliser();
    if (!bounds) return std::min(get_quadrature().log_cdf(x, tail), 0.0);
    const TruncationBound& bound = (*bounds)[is_lower_tail ? 0 : 1];
    return std::min(bound.compute_log_mass_to(untruncated_log_cdf(x, bound.tail)) - log_mass, 0.0);
  }

  double quantile(double p) {
    if (!(p >= 0 && p <= 1 && has_valid_arguments() && std::isfinite(get_normaliser().log_mass))) return kNaN;
    if (p == 0 || p == 1) return p == 0 ? get_support().lower : get_support().upper;
    const Tail tail = p <= 0.5 ? Tail::Lower : Tail::Upper;
    const double target = std::log(std::min(p, 1 - p));
    const auto evaluate_log_density = [this](double x) {
      return compiled(FormulaKind::LogDensity, x) - get_normaliser().log_mass;
    };
    const auto evaluate_log_cdf = [&](double x) { return log_cdf(x, tail); };
    UnivariateDensity density{evaluate_log_density, get_support().lower, get_support().upper, family.is_discrete()};
    if (get_normaliser().bounds) return invert_cdf(density, evaluate_log_cdf, tail, target, choose_initial_guess());
    std::tie(density.lower, density.upper) = get_quadrature().bracket_quantile(target, tail);
    return invert_cdf(density, evaluate_log_cdf, tail, target, 0.5 * (density.lower + density.upper));
  }

  double draw(Random& random) {
    constexpr int kMaxDirectAttempts = 10;  // inversion costs dozens of untruncated draws
    const bool is_bounded = lower_ > -kInfinity || upper_ < kInfinity;
    if (is_bounded && family.draw_between) return family.draw_between(random, compiled.get_arguments(), lower_, upper_);
    for (int i = 0; family.draw && i < kMaxDirectAttempts; ++i) {
      double x = 0;
      family.draw(random, compiled.get_arguments(), {&x, 1});
      if (!(x < lower_ || x > upper_)) return x;
    }
    return quantile(random.uniform());
  }

  double compute_summary(bool has_formula, FormulaKind kind, double (Quadrature::*numerical)() const) {
    if (!has_valid_arguments()) return kNaN;
    return has_formula && !get_support().is_truncated ? compiled(kind) : (get_quadrature().*numerical)();
  }

  const Family& family;
  CompiledFamily compiled;

 private:
  double untruncated_log_cdf(double x, Tail tail) {
    return compiled(tail == Tail::Lower ? FormulaKind::LogCdf : FormulaKind::LogSurvival, x);
  }

  TruncationBound make_bound(double x, Tail outer_tail, bool truncates) {
    if (!truncates) return {outer_tail, -kInfinity};
    const double log_probability = untruncated_log_cdf(x, outer_tail);
    if (log_probability < -std::numbers::ln2) return {outer_tail, log_probability};
    const Tail inner_tail = outer_tail == Tail::Lower ? Tail::Upper : Tail::Lower;
    return {inner_tail, untruncated_log_cdf(x, inner_tail)};
  }

  // Returns nullopt if the difference of the two tail probabilities suffers catastrophic cancellation.
  std::optional<Normaliser> compute_closed_form_normaliser() {
    constexpr double kMaxCancellation = 10;
    const double start = get_support().lower - (family.is_discrete() ? 1 : 0);
    const TruncationBound first =
        make_bound(start, Tail::Lower, get_support().lower > compiled(FormulaKind::LowerBound));
    const TruncationBound last =
        make_bound(get_support().upper, Tail::Upper, get_support().upper < compiled(FormulaKind::UpperBound));
    const double log_mass = first.compute_log_mass_to(
        first.tail == last.tail ? last.log_probability : special::log1m_exp(last.log_probability));
    if (!(log_mass > std::max(first.log_probability, last.log_probability) - kMaxCancellation)) return std::nullopt;
    return Normaliser{log_mass, std::array{first, last}};
  }

  const Normaliser& get_normaliser() {
    if (!normaliser_ && family.log_cdf) normaliser_ = compute_closed_form_normaliser();
    if (!normaliser_) normaliser_ = Normaliser{get_quadrature().get_log_mass()};
    return *normaliser_;
  }

  // The starting point of the search for a quantile.
  double choose_initial_guess() {
    double x = family.mean ? compiled(FormulaKind::Mean) : kNaN;
    if (!std::isfinite(x)) x = family.mode ? compiled(FormulaKind::Mode) : 0;
    const auto [lower, upper, is_truncated] = get_support();
    if (x > lower && x < upper) return x;
    const double bound = x >= upper ? upper : lower;
    const double step = std::min(0.5 * (upper - lower), bound == 0 ? 1 : 1e-3 * std::abs(bound));
    return x >= upper ? bound - step : bound + step;
  }

  double lower_ = -kInfinity;
  double upper_ = kInfinity;
  std::optional<TruncatedSupport> support_;
  std::optional<Normaliser> normaliser_;
  std::optional<Quadrature> quadrature_;
};

Univariate::Univariate(const Family& family, std::vector<std::size_t> sizes)
    : impl_(std::make_unique<Impl>(family, std::move(sizes))) {}
Univariate::Univariate(Univariate&&) noexcept = default;
Univariate& Univariate::operator=(Univariate&&) noexcept = default;
Univariate::~Univariate() = default;

void Univariate::set_arguments(Values arguments, double lower, double upper) {
  impl_->set_truncation(lower, upper, impl_->compiled.set_arguments(arguments));
}

void Univariate::set_arguments(std::span<const double> scalars, double lower, double upper) {
  impl_->set_truncation(lower, upper, impl_->compiled.set_arguments(scalars));
}

bool Univariate::is_valid() { return impl_->has_valid_arguments() && std::isfinite(impl_->get_log_mass()); }
bool Univariate::is_truncated() { return impl_->get_support().is_truncated; }
double Univariate::get_lower_bound() { return impl_->get_support().lower; }
double Univariate::get_upper_bound() { return impl_->get_support().upper; }

double Univariate::log_density(double x) {
  if (x < get_lower_bound() || x > get_upper_bound() || (impl_->family.is_discrete() && x != std::floor(x)))
    return -kInfinity;
  const double evaluate_log_density = impl_->compiled(FormulaKind::LogDensity, x);
  if (std::isnan(evaluate_log_density)) return -kInfinity;
  return is_truncated() ? evaluate_log_density - impl_->get_log_mass() : evaluate_log_density;
}

double Univariate::log_cdf(double x, Tail tail) { return impl_->log_cdf(x, tail); }

double Univariate::quantile(double p) {
  const double x = impl_->quantile(p);
  return std::fpclassify(x) == FP_SUBNORMAL ? 0 : x;
}

double Univariate::draw(Random& random) { return impl_->draw(random); }

double Univariate::compute_mean() {
  return impl_->compute_summary(bool(impl_->family.mean), FormulaKind::Mean, &Quadrature::compute_mean);
}

double Univariate::compute_variance() {
  return impl_->compute_summary(bool(impl_->family.variance), FormulaKind::Variance, &Quadrature::compute_variance);
}

double Univariate::compute_mode() {
  return impl_->compute_summary(bool(impl_->family.mode), FormulaKind::Mode, &Quadrature::compute_mode);
}

bool Univariate::is_quadrature_verified() {
  return is_built_in(impl_->family) || impl_->get_quadrature().is_verified();
}

double Univariate::compute_total_mass() {
  CompiledFamily& compiled = impl_->compiled;
  return std::exp(
      impl_->integrate(compiled(FormulaKind::LowerBound), compiled(FormulaKind::UpperBound)).get_log_mass());
}

}  // namespace conjux
