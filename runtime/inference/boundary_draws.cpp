#include "runtime/inference/boundary_draws.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

#include "runtime/expr/derivative.hpp"
#include "runtime/expr/logarithm.hpp"
#include "runtime/math/special.hpp"

namespace conjux {
namespace {

enum class BoundaryKind : std::uint8_t { None, Positive, UnitInterval, Simplex };

// Generators clamp their draws at or beyond these values.
constexpr double kRoundedToZero = 1e-299;
constexpr double kRoundedToOne = 1 - 0x1p-52;

BoundaryKind get_boundary_kind(const Relation& relation) {
  const Domain domain = relation.distribution.get_family().domain;
  if (domain == Domain::Simplex && relation.status == ObservationStatus::Latent) return BoundaryKind::Simplex;
  if (domain != Domain::Real) return BoundaryKind::None;
  const auto [lower, upper] = relation.get_support();
  return !lower.equals(0) ? BoundaryKind::None : upper.equals(1) ? BoundaryKind::UnitInterval : BoundaryKind::Positive;
}

// Elements of one relation that one update draws, with a coordinate for each: its logarithm, or its logit.
struct CoordinateGroup {
  BoundaryKind kind = BoundaryKind::None;
  std::size_t width = 1;  // of a simplex
  IndexList elements;
  IndexList coordinates;
  std::vector<Factor> factors;  // of their full conditional
  std::once_flag is_compiled;
  Program gradient;  // of the factors, in the coordinates; few runs need it
  std::shared_ptr<RoundingCounter> counter;
};

Rewriter make_coordinate_substitution(const std::vector<std::shared_ptr<CoordinateGroup>>& groups) {
  std::map<Position, std::pair<Position, Op>> coordinates;
  for (const auto& group : groups) {
    for (std::size_t i = 0; i < group->elements.size(); ++i)
      coordinates[group->elements[i]] = {group->coordinates[i],
                                         group->kind == BoundaryKind::Positive ? Op::Exp : Op::InvLogit};
  }
  return Rewriter([coordinates = std::move(coordinates)](const Expr& e, Rewriter&) -> std::optional<Expr> {
    if (e->kind != Kind::Load) return std::nullopt;
    const IndexList transforms = IndexList::generate(e->row_count, [&](std::size_t i) {
      const auto entry = coordinates.find(e->index[i]);
      return entry == coordinates.end() ? 0 : entry->second.second == Op::Exp ? 1 : 2;
    });
    std::vector<IndexedValues> pieces;
    for (const IndexList& rows : partition_rows(transforms)) {
      const auto get_coordinate = [&](std::size_t i) { return coordinates.at(e->index[rows[i]]).first; };
      pieces.push_back({transforms[rows[0]] == 0 ? take(e, rows)
                                                 : apply(coordinates.at(e->index[rows[0]]).second,
                                                         {make_load(IndexList::generate(rows.size(), get_coordinate))}),
                        rows});
    }
    return merge_rows(pieces, e->row_count);
  });
}

// Near a bound a density is a power of the distance from it, so the tail of the coordinate is exponential.
class CoordinateKernel final : public TransitionKernel {
 public:
  CoordinateKernel(std::shared_ptr<CoordinateGroup> group, ChainState& chain)
      : group_(std::move(group)), chain_(chain) {}

  void run_step() override {
    const CoordinateGroup& group = *group_;
    tail_indices_.clear();
    for (std::size_t i = 0; i < group.elements.size(); ++i) {
      const double x = chain_.state[group.elements[i]];
      get_coordinate(i) = convert_to_coordinate(x);
      if (x < kLowerTailStart || (group.kind == BoundaryKind::UnitInterval && x > kUpperTailStart))
        tail_indices_.push_back(i);
    }
    ++group.counter->total_count;
    if (!tail_indices_.empty() && !draw_tails()) ++group.counter->rounded_count;
    if (group.kind == BoundaryKind::Simplex) complete_simplexes();
  }

 private:
  static constexpr double kLowerTailStart = 1e-290;
  static constexpr double kUpperTailStart = 1 - 0x1p-42;

  double& get_coordinate(std::size_t i) { return chain_.state[group_->coordinates[i]]; }
  [[nodiscard]] double convert_to_coordinate(double x) const {
    return group_->kind == BoundaryKind::Positive ? std::log(x) : std::log(x) - std::log1p(-x);
  }

  // The rate at which the density of each tail coordinate falls, `depth` into its tail.
  std::vector<double> compute_tail_rates(double depth) {
    const auto get_direction = [&](std::size_t i) { return get_coordinate(i) < 0 ? -1.0 : 1.0; };
    for (const std::size_t i : tail_indices_)
      get_coordinate(i) =
          convert_to_coordinate(get_direction(i) < 0 ? kLowerTailStart : kUpperTailStart) + get_direction(i) * depth;
    gradient_->run();
    std::vector<double> rates;
    for (const std::size_t i : tail_indices_) rates.push_back(1 - get_direction(i) * (*gradient_)[0][i]);
    return rates;
  }

  // Returns false if an element was rounded, and its tail is not exponential.
  bool draw_tails() {
    CoordinateGroup& group = *group_;
    std::call_once(group.is_compiled, [&] {
      const Expr density = stabilise_logs(make_coordinate_substitution({group_})(sum_factors(group.factors)));
      group.gradient = Program({{make_gradient(density, group.coordinates), group.coordinates.size()}});
    });
    if (!gradient_) gradient_.emplace(group.gradient, chain_.state);
    const std::vector<double> far_rates = compute_tail_rates(20);
    const std::vector<double> rates = compute_tail_rates(0);
    bool is_resolved = true;
    for (std::size_t k = 0; k < rates.size(); ++k) {
      double& coordinate = get_coordinate(tail_indices_[k]);
      const double x = chain_.state[group.elements[tail_indices_[k]]];
      if (std::abs(far_rates[k] - rates[k]) < 1e-3 * rates[k] && rates[k] > 1e-14) {
        coordinate += std::copysign(chain_.random.exponential() / rates[k], coordinate);
      } else {
        coordinate = convert_to_coordinate(x);
        // A rate of zero is that of a proportion that its Dirichlet prior excludes.
        is_resolved &= std::abs(rates[k]) <= 1e-14 || (x > kRoundedToZero && x < kRoundedToOne);
      }
    }
    return is_resolved;
  }

  // The complement of a proportion near 1 is the sum of the others.
  void complete_simplexes() {
    const CoordinateGroup& group = *group_;
    for (std::size_t i = 0; i < group.elements.size(); ++i) {
      if (chain_.state[group.elements[i]] < 1 - 1e-10) continue;
      const std::size_t first = i / group.width * group.width;
      double log_complement = -kInfinity;
      for (std::size_t other = first; other < first + group.width; ++other) {
        if (other != i) log_complement = special::log_add_exp(log_complement, get_coordinate(other));
      }
      get_coordinate(i) = -log_complement;
    }
  }

  std::shared_ptr<CoordinateGroup> group_;
  ChainState& chain_;
  std::optional<Evaluator> gradient_;
  std::vector<std::size_t> tail_indices_;
};

// Adds a column of indicators to a counter, at every few draws.
class RoundingMonitor final : public TransitionKernel {
 public:
  RoundingMonitor(const Program& is_rounded, std::shared_ptr<RoundingCounter> counter, ChainState& chain)
      : is_rounded_(is_rounded, chain.state), counter_(std::move(counter)) {}

  void run_step() override {
    if (step_count_++ % 4 != 0) return;
    is_rounded_.run();
    counter_->rounded_count += static_cast<std::size_t>(std::ranges::count(is_rounded_[0], 1.0));
    counter_->total_count += is_rounded_[0].size();
  }

 private:
  Evaluator is_rounded_;
  std::shared_ptr<RoundingCounter> counter_;
  std::size_t step_count_ = 0;
};

Expr make_rounding_indicator(const Expr& x, BoundaryKind kind) {
  return max(less_equal(x, kRoundedToZero), kind == BoundaryKind::UnitInterval ? less_equal(kRoundedToOne, x) : 0);
}

// Whether a node has a value far from its limit at arguments that round to zero or one.
bool is_logarithmic(const Expr& e) {
  return e.is(Op::Log) || e.is(Op::Log1p) || (e.is(Op::Pow) && !(std::abs(e[1].get_number().value_or(0)) > 0.1));
}

class BoundaryRefinement {
 public:
  BoundaryRefinement(Problem& problem, const Plan& plan, OutputPlan& output_plan)
      : problem_(problem), plan_(plan), output_plan_(output_plan) {}

  RoundingCounters run() && {
    std::vector<Expr> logarithms;
    std::vector<Expr> unrefined;  // nodes that read the rounded values
    const auto is_probit_or_gamma = [](const Expr& e) {
      return e.is(Op::Probit) || e.is(Op::LogGamma) || e.is(Op::Digamma);
    };
    for (const Expr& e : collect_nodes(collect_monitored_values())) {
      if (is_logarithmic(e)) logarithms.push_back(e[0]);
      if (is_probit_or_gamma(e)) unrefined.push_back(e[0]);
    }
    std::vector<Expr> forward_inputs;
    for (const Update& update : output_plan_.forward_updates) {
      for (const Factor& factor : update.factors) forward_inputs.push_back(factor.value);
    }
    for (const Expr& e : collect_nodes(forward_inputs)) {
      if (e.is(Op::Log) || e.is(Op::Log1p) || is_probit_or_gamma(e)) unrefined.push_back(e[0]);
    }
    if (!logarithms.empty()) refine_logarithms(find_read_elements(logarithms));
    if (!unrefined.empty()) monitor_arguments(find_read_elements(unrefined));
    if (plan_.initialise_chain) monitor_latent_shapes();
    return std::move(counters_);
  }

 private:
  // The deviance is left out: it takes the logarithm of a variable only where the data keep that off its bound.
  [[nodiscard]] std::vector<Expr> collect_monitored_values() const {
    std::vector<Expr> result;
    std::size_t column = 0;
    for (const auto& [values, size] : problem_.quantities.values) {
      if (size > 0 && problem_.quantities.columns[column].name != kDeviance) result.push_back(values);
      column += size;
    }
    return result;
  }

  // By relation, in the order of the model.
  [[nodiscard]] std::map<const Relation*, std::vector<Position>> group_by_relation(const IndexList& elements) const {
    std::map<const Relation*, std::vector<Position>> result;
    for (std::size_t i = 0; i < elements.size(); ++i) {
      if (const Relation* relation = problem_.dependency_graph.find_relation(elements[i]))
        result[relation].push_back(elements[i]);
    }
    std::erase_if(result, [](const auto& entry) { return get_boundary_kind(*entry.first) == BoundaryKind::None; });
    return result;
  }

  std::shared_ptr<RoundingCounter> add_counter(const Relation& relation, const std::string& consequence) {
    const auto& counter = counters_.emplace_back(std::make_shared<RoundingCounter>());
    counter->warning = fmt::format(
        "Draws of {} are so close to a bound that they round to it, and {}. Give it a larger shape, or define it from "
        "a variable on the log or logit scale.",
        problem_.model.variables[relation.variable].name, consequence);
    return counter;
  }

  void add_monitor(const Column& is_rounded, std::shared_ptr<RoundingCounter> counter) {
    output_plan_.forward_updates.push_back(
        {.make_kernel = [program = Program({is_rounded}), counter = std::move(counter)](ChainState& chain) {
          return std::make_unique<RoundingMonitor>(program, counter, chain);
        }});
  }

  void add_groups(const Update& update, bool is_forward, std::vector<bool>& is_pending) {
    const IndexList& elements = update.elements;
    const auto is_pending_at = [&](std::size_t i) { return is_pending[elements[i]]; };
    if ((update.factors.empty() && !is_forward) || IndexList::find_all(elements.size(), is_pending_at).empty()) return;
    for (auto& [relation, addresses] : group_by_relation(elements)) {
      const BoundaryKind kind = get_boundary_kind(*relation);
      const auto is_done = [&](Position address) { return !is_pending[address]; };
      if (std::ranges::all_of(addresses, is_done)) continue;
      if (kind != BoundaryKind::Simplex) std::erase_if(addresses, is_done);
      if (kind == BoundaryKind::Simplex && addresses.size() % relation->get_width() != 0) continue;
      for (const Position address : addresses) is_pending[address] = false;
      CoordinateGroup& group = *groups_.emplace_back(std::make_shared<CoordinateGroup>());
      group.kind = kind;
      group.width = relation->get_width();
      group.coordinates = problem_.state_allocator.allocate(addresses.size());
      group.elements = IndexList(std::move(addresses));
      group.factors = is_forward
                          ? std::vector{Factor(relation->build_log_density(), relation->row_count, relation->span)}
                          : update.factors;
      group.counter = add_counter(*relation, "their logarithms cannot be recovered");
    }
  }

  void refine_logarithms(const IndexList& elements) {
    std::vector<bool> is_pending(problem_.state_allocator.end);
    for (std::size_t i = 0; i < elements.size(); ++i) is_pending[elements[i]] = true;
    for (const Update& update : plan_.sweep) add_groups(update, false, is_pending);
    for (const Update& update : output_plan_.collapsed_updates) add_groups(update, false, is_pending);
    for (const Update& update : output_plan_.forward_updates) add_groups(update, true, is_pending);
    if (groups_.empty()) return;
    for (const auto& group : groups_) {
      output_plan_.forward_updates.push_back(
          {.make_kernel = [group](ChainState& chain) { return std::make_unique<CoordinateKernel>(group, chain); }});
    }
    Rewriter substitute = make_coordinate_substitution(groups_);
    Rewriter refine([&](const Expr& e, Rewriter& rewrite) -> std::optional<Expr> {
      if (!is_logarithmic(e)) return std::nullopt;
      const Expr rounded_argument = rewrite(e[0]);
      const Expr argument = substitute(rounded_argument);
      if (argument == rounded_argument || (e.is(Op::Pow) && !is_positive_product(argument))) return std::nullopt;
      if (e.is(Op::Log1p)) return log1p(argument);
      return e.is(Op::Log) ? make_stable_log(argument) : exp(rewrite(e[1]) * make_stable_log(argument));
    });
    std::vector<Column> values = problem_.quantities.values;
    for (Column& column : values) column.values = refine(column.values);
    output_plan_.values = Program(values);
  }

  void monitor_arguments(const IndexList& elements) {
    for (auto& [relation, addresses] : group_by_relation(elements)) {
      const Expr x = make_load(IndexList(std::move(addresses)));
      const Expr is_rounded = make_rounding_indicator(x, get_boundary_kind(*relation));
      add_monitor({reduce(Op::Max, is_rounded, IndexList::make_repeated(0, x->row_count), 1), 1},
                  add_counter(*relation, "a result depends on how close"));
    }
  }

  // The update of a shape reads the logarithms of the values that it governs. Its relative bias is about the fraction
  // of them that are rounded.
  void monitor_latent_shapes() {
    for (const LatentVariable& latent : problem_.joint.latents) {
      const Distribution* prior = latent.prior ? latent.prior->distribution.get_single_branch() : nullptr;
      if (prior == nullptr || prior->family->shape_count == 0) continue;
      const BoundaryKind kind = get_boundary_kind(*latent.prior);
      std::vector<Expr> shapes;
      for (const Array& shape : std::span(prior->arguments).first(prior->family->shape_count))
        shapes.push_back(shape.cells);
      const IndexList shape_elements = find_read_elements(shapes);
      if (kind == BoundaryKind::None || shape_elements.empty()) continue;
      const IndexLookup shape_lookup(shape_elements);
      const IndexLookup value_lookup(latent.elements);
      const auto draws_values = [&](const Update& update) { return value_lookup.overlaps(update.elements); };
      const auto draws_only_shapes = [&](const Update& update) {
        return shape_lookup.overlaps(update.elements) && !draws_values(update);
      };
      if (std::ranges::none_of(plan_.sweep, draws_values) || std::ranges::none_of(plan_.sweep, draws_only_shapes))
        continue;
      const Array is_rounded = map(latent.prior->value, prior->arguments[0], [&](const Expr& x, const Expr& shape) {
        return make_rounding_indicator(x, kind) * less(0, shape);
      });
      add_monitor(
          is_rounded.to_column(),
          add_counter(*latent.prior, fmt::format("that biases {}",
                                                 fmt::join(problem_.model.find_variable_names(shape_elements), ", "))));
    }
  }

  Problem& problem_;
  const Plan& plan_;
  OutputPlan& output_plan_;
  std::vector<std::shared_ptr<CoordinateGroup>> groups_;
  RoundingCounters counters_;
};

}  // namespace

RoundingCounters refine_boundary_draws(Problem& problem, const Plan& plan, OutputPlan& output_plan) {
  return BoundaryRefinement(problem, plan, output_plan).run();
}

}  // namespace conjux
