#include "runtime/analysis/latent_gaussian_field.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/analysis/affine.hpp"
#include "runtime/analysis/gaussian.hpp"
#include "runtime/expr/derivative.hpp"
#include "runtime/types/tuning/analysis.hpp"

namespace conjux {
namespace {

struct TermPartition {
  std::vector<Factor> quadratic;
  std::vector<Factor> non_quadratic;
  std::vector<Expr> predictors;         // the maximal affine subexpressions of the non-quadratic terms
  std::size_t predictor_row_count = 0;  // over all predictors
};

TermPartition partition_terms(std::span<const LatentVariable> latents, const JointDensity& joint) {
  ElementSet target(collect_elements(latents));
  AffineAnalyser analyser(target);
  TermPartition term_partition;
  std::vector<Expr> roots;
  for (const Term& term : expand_terms(joint.select_factors_reading(target), target)) {
    if (is_condition(term.value)) continue;
    const bool is_quadratic_term = is_quadratic(term, analyser);
    (is_quadratic_term ? term_partition.quadratic : term_partition.non_quadratic)
        .emplace_back(term.weight * term.value, term.row_count, term.span);
    if (!is_quadratic_term) roots.push_back(term_partition.non_quadratic.back().value);
  }
  collect_nodes(roots, [&](const Expr& e) {
    if (!target.is_read_by(e)) return false;
    if (e->kind != Kind::Load && !analyser(e, e->row_count)) return true;
    term_partition.predictors.push_back(e);
    term_partition.predictor_row_count += e->row_count;
    return false;
  });
  return term_partition;
}

}  // namespace

IndexList find_correlated_prior_scales(const JointDensity& joint) {
  std::vector<Expr> inputs;
  std::vector<LatentVariable> positive_latents;
  for (const LatentVariable& latent : joint.latents) {
    if (latent.is_elementwise() && latent.range.lower >= 0) positive_latents.push_back(latent);
    ElementSet own_elements(latent.elements);
    if (!latent.prior || !latent.is_unbounded_real() ||
        (latent.prior->get_width() == 1 && !latent.depends_on(own_elements)))
      continue;
    for (const Array& input : collect_inputs(*latent.prior)) inputs.push_back(input.cells);
  }
  const IndexList read_elements = find_read_elements(inputs);
  return read_elements.take(find_indices_in(read_elements, collect_elements(positive_latents)));
}

std::optional<LatentGaussianField> LatentGaussianField::find_largest(const JointDensity& joint,
                                                                     std::size_t min_element_count,
                                                                     StateAllocator& allocator) {
  std::vector<LatentVariable> candidates = joint.latents;
  std::erase_if(candidates, std::not_fn(&LatentVariable::is_unbounded_real));
  auto variables = group_by_variable(candidates);
  if (variables.empty() || collect_elements(candidates).size() < min_element_count) return std::nullopt;
  std::ranges::stable_sort(variables, std::greater<>(),
                           [](const auto& variable) { return collect_elements(variable).size(); });
  variables.resize(std::min(variables.size(), kDefaultLatentFieldTuning.max_candidate_count));

  // Another variable is added if it only extends the existing predictors, or has a non-normal prior.
  std::vector<LatentVariable> members = variables[0];
  TermPartition term_partition = partition_terms(members, joint);
  for (const std::vector<LatentVariable>& variable : std::span(variables).subspan(1)) {
    std::vector<LatentVariable> extended_members = members;
    extended_members.insert(extended_members.end(), variable.begin(), variable.end());
    TermPartition extended_partition = partition_terms(extended_members, joint);
    if (extended_partition.predictor_row_count > term_partition.predictor_row_count + collect_elements(variable).size())
      continue;
    members = std::move(extended_members);
    term_partition = std::move(extended_partition);
  }
  if (term_partition.predictors.empty() || collect_elements(members).size() < min_element_count) return std::nullopt;

  LatentGaussianField field;
  field.latents_ = std::move(members);
  field.quadratic_ = std::move(term_partition.quadratic);
  field.predictors_ = std::move(term_partition.predictors);
  field.read_elements_ = find_read_elements(term_partition.non_quadratic);
  field.slots_ = allocator.allocate(term_partition.predictor_row_count);
  ExprCache<Expr> slot_loads;
  std::vector<Column> columns;
  std::size_t first = field.slots_[0];
  for (const Expr& predictor : field.predictors_) {
    slot_loads.insert(predictor, make_load(IndexList::make_strided(std::exchange(first, first + predictor->row_count),
                                                                   predictor->row_count)));
    columns.push_back({predictor, predictor->row_count});
  }
  Rewriter substitute_slots([&](const Expr& e, Rewriter&) {
    const Expr* const slot = slot_loads.find(e);
    return slot != nullptr ? std::optional(*slot) : std::nullopt;
  });
  for (Factor& factor : term_partition.non_quadratic) factor.value = substitute_slots(factor.value);
  field.predictor_program_ = Program({{concat(columns), term_partition.predictor_row_count}});
  field.gradient_program_ = Program(
      {{make_gradient(sum_factors(term_partition.non_quadratic), field.slots_), term_partition.predictor_row_count}});
  return field;
}

// A central finite difference gives the local second derivative, the only information while few states are recorded.
void LatentGaussianField::record_state(const State& state, Random& random) {
  State local_state(slots_.get_max() + 1);
  for (std::size_t i = 0; i < read_elements_.size(); ++i) local_state[read_elements_[i]] = state[read_elements_[i]];
  Evaluator values(predictor_program_, local_state);
  Evaluator gradients(gradient_program_, local_state);
  values.run();
  std::vector<double> steps(slots_.size());
  for (double& step : steps) step = random.uniform() < 0.5 ? -1e-3 : 1e-3;
  sums_.resize(steps.size());
  for (const double direction : {-1, 1}) {
    for (std::size_t i = 0; i < steps.size(); ++i) local_state[slots_[i]] = values[0][i] + direction * steps[i];
    gradients.run();
    for (std::size_t i = 0; i < steps.size(); ++i) {
      RegressionSums& sums = sums_[i];
      const double y = gradients[0][i];
      if (!std::isfinite(y + values[0][i])) continue;
      if (sums.count++ == 0) sums.origin = values[0][i];
      const double x = local_state[slots_[i]] - sums.origin;
      sums.x += x;
      sums.y += y;
      sums.xx += x * x;
      sums.xy += x * y;
    }
  }
}

std::optional<WhiteningTransform> LatentGaussianField::fit_whitening() {
  JointDensity surrogate{.factors = quadratic_};
  auto next = sums_.begin();
  for (const Expr& predictor : predictors_) {
    std::vector<double> likelihood_precision;
    std::vector<double> likelihood_shift;
    for (const auto& [origin, count, x, y, xx, xy] :
         std::span(std::exchange(next, next + predictor->row_count), predictor->row_count)) {
      // A predictor is infinite in the rows of a bound that is absent.
      likelihood_precision.push_back(count == 0 ? 0
                                                : std::fmax(-(count * xy - x * y) / (count * xx - x * x),
                                                            kDefaultLatentFieldTuning.min_precision));
      likelihood_shift.push_back(count == 0 ? 0 : y / count + likelihood_precision.back() * (origin + x / count));
    }
    surrogate.factors.emplace_back(
        make_constant(likelihood_shift) * predictor - 0.5 * make_constant(likelihood_precision) * square(predictor),
        predictor->row_count, latents_[0].span);
  }
  sums_.clear();
  const auto result = derive_gaussian_block(latents_, surrogate);
  const auto* normal = std::get_if<GaussianBlock>(&result);
  if (normal == nullptr) return std::nullopt;
  const WhiteningFunctions maps = make_whitening_functions(normal->elements.size(), normal->row, normal->column);
  return maps.unwhiten ? std::optional(WhiteningTransform{latents_, normal->precision, normal->shift, maps})
                       : std::nullopt;
}

}  // namespace conjux
