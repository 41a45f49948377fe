#include "runtime/analysis/gaussian.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "runtime/analysis/affine.hpp"
#include "runtime/analysis/cross_products.hpp"
#include "runtime/analysis/generalised_eigen_solver.hpp"
#include "runtime/analysis/normal_solver.hpp"
#include "runtime/types/cost_estimate.hpp"
#include "runtime/types/tuning/budget.hpp"
#include "runtime/types/tuning/normal_block.hpp"

namespace conjux {
namespace {

// Limits on `estimate_solver_error`. Quadrature needs a smooth density, but no sample reveals such an error in a draw.
constexpr double kMaxDensityError = 1e-8;
constexpr double kMaxDrawError = 1e-4;

// Many constant Jacobian blocks are faster to multiply as one block, without its zeros.
std::vector<JacobianBlock> merge_constant_blocks(std::vector<JacobianBlock> blocks) {
  const auto first_constant =
      std::partition(blocks.begin(), blocks.end(), [](const JacobianBlock& s) { return !s.coefficient.is_constant(); });
  if (std::cmp_less_equal(blocks.end() - first_constant, kDefaultNormalBlockTuning.max_separate_block_count))
    return blocks;
  std::vector<double> coefficients;
  std::vector<Position> rows;
  std::vector<Position> columns;
  for (auto block = first_constant; block != blocks.end(); ++block) {
    for (std::size_t i = 0; i < block->rows.size(); ++i) {
      if (block->coefficient.at(i) == 0) continue;
      coefficients.push_back(block->coefficient.at(i));
      rows.push_back(block->rows[i]);
      columns.push_back(block->columns[i]);
    }
  }
  blocks.erase(first_constant, blocks.end());
  if (!rows.empty())
    blocks.push_back(
        {make_constant(std::move(coefficients), "X[i,j]"), IndexList(std::move(rows)), IndexList(std::move(columns))});
  return blocks;
}

// A sum of constant columns, each times a scalar, plus a remainder.
struct ScaledSum {
  std::vector<Expr> factors;
  std::vector<std::vector<double>> data;
  Expr remainder;

  [[nodiscard]] Expr make_expression() const {
    Expr sum = remainder;
    for (std::size_t k = 0; k < factors.size(); ++k) sum += make_constant(data[k]) * factors[k];
    return sum;
  }
};

// Contributions of the form scalar times constant are summed in advance, so each scalar costs one pass over the result.
ScaledSum make_scaled_sum(std::vector<IndexedValues> contributions, std::size_t size) {
  ScaledSum sum;
  std::erase_if(contributions, [&](const IndexedValues& contribution) {
    const std::optional<ScaledData> parts = match_scaled_data(contribution.values);
    if (size == 1 || !parts) return false;
    const std::size_t k = std::ranges::find(sum.factors, parts->factor) - sum.factors.begin();
    if (k == kDefaultNormalBlockTuning.max_scalar_factor_count) return false;
    if (k == sum.factors.size()) {
      sum.factors.push_back(parts->factor);
      sum.data.emplace_back(size);
    }
    for (std::size_t i = 0; i < contribution.indices.size(); ++i)
      sum.data[k][contribution.indices[i]] += parts->data.at(i);
    return true;
  });
  sum.remainder = scatter_add(contributions, size);
  return sum;
}

// Whether the products of two Jacobian blocks can be precomputed, and are numerous enough to justify it.
bool should_precompute_products(const JacobianBlock& a, const JacobianBlock& b, const Term& term) {
  const auto is_dense_constant = [&](const JacobianBlock& block) {
    return block.coefficient.is_constant() && block.rows.size() > term.row_count;
  };
  return is_dense_constant(a) && is_dense_constant(b) && match_scaled_data(term.weight);
}

// Adds the cost of the product of two affine forms to `cost`. Stops once it exceeds the memory budget.
void add_product_cost(const AffineForm& a, const AffineForm& b, const Term& term, CostEstimate& cost) {
  const NormalBlockTuning& tuning = kDefaultNormalBlockTuning;
  cost.memory_bytes += tuning.product_memory_bytes * tuning.block_pair_product_count *
                       static_cast<double>(a.jacobian.size() * b.jacobian.size());
  const auto count_columns = [](const JacobianBlock& block) {
    return static_cast<double>(block.columns.get_max() - block.columns.get_min() + 1);
  };
  for (const JacobianBlock& left : a.jacobian) {
    if (cost.memory_bytes > kDefaultBudgetTuning.max_memory_bytes) return;
    std::vector<double> row_entry_counts(term.row_count);
    for (std::size_t i = 0; i < left.rows.size(); ++i) ++row_entry_counts[left.rows[i]];
    for (const JacobianBlock& right : b.jacobian) {
      double count = 0;
      for (std::size_t i = 0; i < right.rows.size(); ++i) count += row_entry_counts[right.rows[i]];
      if (should_precompute_products(left, right, term)) {
        cost.setup_ns += tuning.constant_product_ns * count;
        cost.memory_bytes +=
            tuning.entry_memory_bytes * std::min(0.5 * count, count_columns(left) * count_columns(right));
      } else {
        cost.memory_bytes += tuning.product_memory_bytes * count;
      }
    }
  }
}

class QuadraticForm {
 public:
  explicit QuadraticForm(ElementSet& target) : target_(target), analyser_(target) {}

  bool add_term(const Term& term) {
    const Expr& value = term.value;
    if (!value.is(Op::Square) && !value.is(Op::Mul)) {
      const std::optional<AffineForm> linear = compute_affine_form(value, term.row_count);
      if (linear) add_linear(*linear, term.weight, 1);
      return linear.has_value();
    }
    const std::optional<AffineForm> a = compute_affine_form(value[0], term.row_count);
    const std::optional<AffineForm> b = !a || value.is(Op::Square) ? a : compute_affine_form(value[1], term.row_count);
    if (!b) return false;
    add_product_cost(*a, *b, term, cost_);
    if (describe_budget_excess()) return false;
    add_linear(*a, value.is(Op::Square) ? 2 * term.weight : term.weight, b->offset);
    if (value.is(Op::Mul)) add_linear(*b, term.weight, a->offset);
    for (const JacobianBlock& left : a->jacobian) {
      for (const JacobianBlock& right : b->jacobian)
        should_precompute_products(left, right, term) ? add_data_products(left, right, term)
                                                      : add_products(left, right, term.weight, value.is(Op::Square));
    }
    return true;
  }

  [[nodiscard]] std::optional<std::string> describe_budget_excess() const {
    return find_budget_excess(cost_, kDefaultBudgetTuning);
  }

  // Returns the precision as a scaled sum.
  ScaledSum write_block(GaussianBlock& block) {
    const auto size = static_cast<std::int64_t>(target_.size());
    const auto compute_key = [size](const Entries& e, std::size_t i) {
      return std::max(e.left[i], e.right[i]) * size + std::min(e.left[i], e.right[i]);
    };
    const auto count_distinct = [](const Entries& e) {
      return e.left.is_uniform() && e.right.is_uniform() ? 1 : e.left.size();
    };
    std::vector<std::int64_t> keys;
    for (std::int64_t i = 0; i < size; ++i) keys.push_back(i * size + i);
    for (const Entries& entries : entries_) {
      for (std::size_t i = 0; i < count_distinct(entries); ++i) keys.push_back(compute_key(entries, i));
    }
    std::sort(keys.begin(), keys.end());
    keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
    std::vector<IndexedValues> contributions;
    for (const Entries& entries : entries_) {
      const IndexList slots = IndexList::generate(count_distinct(entries), [&](std::size_t i) {
        return std::lower_bound(keys.begin(), keys.end(), compute_key(entries, i)) - keys.begin();
      });
      contributions.push_back(
          {entries.values, slots.size() == 1 ? IndexList::make_repeated(slots[0], entries.left.size()) : slots});
    }
    block.row = IndexList::generate(keys.size(), [&](std::size_t i) { return keys[i] % size; });
    block.column = IndexList::generate(keys.size(), [&](std::size_t i) { return keys[i] / size; });
    ScaledSum precision = make_scaled_sum(contributions, keys.size());
    block.precision = precision.make_expression();
    block.shift = make_scaled_sum(shifts_, target_.size()).make_expression();
    return precision;
  }

 private:
  struct Entries {
    Expr values;
    IndexList left;
    IndexList right;
  };

  std::optional<AffineForm> compute_affine_form(const Expr& e, std::size_t row_count) {
    std::optional<AffineForm> result = analyser_(e, row_count);
    if (result) result->jacobian = merge_constant_blocks(std::move(result->jacobian));
    return result;
  }

  // weight * by, with their constant parts folded into one column.
  static Expr apply_weight(const Expr& weight, const Expr& by) {
    return weight.is(Op::Mul) && weight[0].is_constant() ? (weight[0] * by) * weight[1] : weight * by;
  }

  void add_linear(const AffineForm& form, const Expr& weight, const Expr& other) {
    for (const auto& [coefficient, rows, columns] : form.jacobian) {
      shifts_.push_back({apply_weight(gather(weight, rows), coefficient * gather(other, rows)), columns});
    }
  }

  void add_data_products(const JacobianBlock& a, const JacobianBlock& b, const Term& term) {
    const auto [data, factor] = match_scaled_data(term.weight).value();
    const bool is_square = term.value.is(Op::Square);
    auto [left, right, values] = compute_cross_products(a, data, b, term.row_count, is_square);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] *= is_square || left[i] == right[i] ? -2 : -1;
    if (!values.empty())
      entries_.push_back(
          {make_constant(std::move(values)) * factor, IndexList(std::move(left)), IndexList(std::move(right))});
  }

  void add_products(const JacobianBlock& a, const JacobianBlock& b, const Expr& weight, bool is_square) {
    if (is_square && a.columns.get_min() > b.columns.get_max()) return;
    auto [left, right] = find_matching_pairs(a.rows, b.rows);
    if (is_square && a.columns.get_max() > b.columns.get_min()) {
      const IndexList upper = IndexList::find_all(
          left.size(), [&, &l = left, &r = right](std::size_t i) { return a.columns[l[i]] <= b.columns[r[i]]; });
      left = left.take(upper);
      right = right.take(upper);
    }
    if (left.empty()) return;
    Entries entries{0, a.columns.take(left), b.columns.take(right)};
    const Expr multiplicity = is_square ? 2 : make_constant(IndexList::generate(left.size(), [&](std::size_t i) {
      return entries.left[i] == entries.right[i] ? 2 : 1;
    }));
    entries.values = apply_weight(gather(weight, a.rows.take(left)),
                                  -multiplicity * (gather(a.coefficient, left) * gather(b.coefficient, right)));
    entries_.push_back(std::move(entries));
  }

  ElementSet& target_;
  AffineAnalyser analyser_;
  std::vector<Entries> entries_;
  std::vector<IndexedValues> shifts_;
  CostEstimate cost_;
};

// A cheap structural test of the terms, before any product is expanded.
bool is_quadratic(std::span<const LatentVariable> latents, const JointDensity& joint) {
  ElementSet target(collect_elements(latents));
  AffineAnalyser analyser(target);
  return std::ranges::all_of(expand_terms(joint.select_factors_reading(target), target),
                             [&](const Term& term) { return conjux::is_quadratic(term, analyser); });
}

// Removes a jointly normal set from `candidates`: all of them, or as many as can be added greedily.
std::vector<LatentVariable> extract_block(std::vector<LatentVariable>& candidates, const JointDensity& joint) {
  if (candidates.size() == 1 || is_quadratic(candidates, joint)) return std::exchange(candidates, {});
  std::vector<LatentVariable> block{candidates[0]};
  std::vector<LatentVariable> rest;
  for (std::size_t k = 1; k < candidates.size(); ++k) {
    block.push_back(candidates[k]);
    if (candidates.size() <= kDefaultNormalBlockTuning.max_greedy_candidate_count && is_quadratic(block, joint))
      continue;
    block.pop_back();
    if (candidates.size() <= kDefaultNormalBlockTuning.max_greedy_candidate_count) rest.push_back(candidates[k]);
  }
  candidates = std::move(rest);
  return block;
}

std::vector<LatentVariable> find_coupled_latents(const GaussianBlock& block) {
  std::vector<bool> coupled(block.elements.size());
  for (std::size_t i = 0; i < block.row.size(); ++i) {
    if (block.row[i] != block.column[i]) coupled[block.row[i]] = coupled[block.column[i]] = true;
  }
  std::vector<LatentVariable> kept;
  auto first = coupled.begin();
  for (const LatentVariable& latent : block.latents) {
    const auto last = first + static_cast<std::ptrdiff_t>(latent.elements.size());
    if (std::find(first, last, true) != last) kept.push_back(latent);
    first = last;
  }
  return kept;
}

// The outputs of the block's solver, or of its fallback solver where the estimated error exceeds `max_error`.
Expr make_solution(const GaussianBlock& block, const Expr& standard_normals, double max_error) {
  const Column input = block.make_fallback_input();
  BlockFunction function = *block.solver;
  function.identity = block.fallback_solver.get();
  function.name = max_error == kMaxDrawError ? "draw" : "solve";
  function.input_sizes.push_back(input.size);
  function.run = [solver = block.solver, fallback = block.fallback_solver, max_error](std::span<const double* const> in,
                                                                                      double* out) {
    solver->run(in.first(3), out);
    if (!(out[solver->output_size - 1] < max_error)) fallback->compute_draw(in[3], in[2], out);
  };
  // A constant normal does not depend on the other elements that its factors read.
  const bool is_constant = block.precision.is_constant() && block.shift.is_constant();
  return apply_blockwise(std::make_shared<const BlockFunction>(std::move(function)),
                         {block.solver_input.values, block.shift, standard_normals, is_constant ? 1 : input.values}, 1);
}

}  // namespace

bool is_quadratic(const Term& term, AffineAnalyser& analyser) {
  if (!term.value.is(Op::Square) && !term.value.is(Op::Mul)) return analyser(term.value, term.row_count).has_value();
  return analyser(term.value[0], term.row_count) && analyser(term.value->args.back(), term.row_count);
}

Column GaussianBlock::make_fallback_input() const {
  const IndexList& inputs = fallback_solver->get_input_elements();
  return {inputs.empty() ? 0 : make_load(inputs), std::max<std::size_t>(inputs.size(), 1)};
}

Expr GaussianBlock::make_draw(const Expr& standard_normals) const {
  return gather(make_solution(*this, standard_normals, kMaxDrawError), IndexList::make_identity(elements.size()));
}

Expr GaussianBlock::make_mean() const {
  return gather(make_solution(*this, 0, kMaxDensityError), IndexList::make_identity(elements.size()));
}

Expr GaussianBlock::make_log_determinant() const {
  return gather(make_solution(*this, 0, kMaxDensityError), IndexList::make_single(elements.size()));
}

Expr GaussianBlock::make_log_conditional() const {
  const Expr offset = make_load(elements) - make_mean();
  const Expr multiplicity =
      make_constant(IndexList::generate(row.size(), [&](std::size_t i) { return row[i] == column[i] ? 1 : 2; }));
  const Expr squared_distance =
      sum_rows(multiplicity * precision * gather(offset, row) * gather(offset, column), row.size());
  return 0.5 * (make_log_determinant() - squared_distance -
                static_cast<double>(elements.size()) * std::log(2 * std::numbers::pi));
}

// The factors are evaluated at the mean: completing the square would suffer cancellation on data far from zero.
std::vector<Factor> GaussianBlock::marginalise(const Expr& mean, const Expr& log_det) const {
  Rewriter substitute_mean = make_substitution({{mean, elements}});
  std::vector<Factor> remaining_factors{
      {0.5 * (static_cast<double>(elements.size()) * std::log(2 * std::numbers::pi) - log_det), 1, latents[0].span}};
  for (const Factor& factor : factors)
    remaining_factors.emplace_back(substitute_mean(factor.value), factor.row_count, factor.span);
  return remaining_factors;
}

// Where `solver` is inaccurate, the factors at its mean are switched off, and one more factor holds the whole integral.
std::vector<Factor> GaussianBlock::marginalise() const {
  const std::size_t size = elements.size();
  const Expr solution = apply_blockwise(solver, {solver_input.values, shift, 0}, 1);
  std::vector<Factor> remaining_factors =
      marginalise(gather(solution, IndexList::make_identity(size)), gather(solution, IndexList::make_single(size)));
  const Expr is_accurate = less(gather(solution, IndexList::make_single(size + 1)), kMaxDensityError);
  if (is_accurate.equals(1)) return remaining_factors;
  for (Factor& factor : remaining_factors)
    factor = {if_else(is_accurate, sum_merged_factors({&factor, 1}), 0), 1, factor.span};
  const Column input = make_fallback_input();
  BlockFunction integral{"log_integral", fallback_solver.get(), {1, input.size}, 1};
  integral.run = [fallback = fallback_solver](std::span<const double* const> in, double* out) {
    *out = *in[0] == 1 ? 0 : fallback->compute_log_integral(in[1]);
  };
  integral.is_opaque = true;
  integral.cost_ns = 5;
  remaining_factors.emplace_back(
      apply_blockwise(std::make_shared<const BlockFunction>(std::move(integral)), {is_accurate, input.values}, 1), 1,
      latents[0].span);
  return remaining_factors;
}

std::vector<double> GaussianBlock::compute_variances(std::span<const double> entries,
                                                     std::span<const double> fallback_inputs,
                                                     const IndexList& indices) const {
  std::vector<double> unit(elements.size());
  const std::vector<double> zeros = unit;
  std::vector<double> solution(solver->output_size);
  std::vector<double> variances;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    unit[indices[i]] = 1;
    solver->run(std::array{entries.data(), static_cast<const double*>(unit.data()), zeros.data()}, solution.data());
    if (!(solution.back() < kMaxDensityError))
      return fallback_solver->compute_variances(fallback_inputs.data(), indices);
    variances.push_back(solution[indices[i]]);
    unit[indices[i]] = 0;
  }
  return variances;
}

std::variant<GaussianBlock, Rejection> derive_gaussian_block(std::vector<LatentVariable> latents,
                                                             const JointDensity& joint) {
  if (!std::ranges::all_of(latents, &LatentVariable::is_unbounded_real))
    return Rejection{"it is bounded", latents[0].span};
  ElementSet target(collect_elements(latents));
  GaussianBlock block{.latents = std::move(latents),
                      .elements = target.get_elements(),
                      .factors = joint.select_factors_reading(target)};
  QuadraticForm form(target);
  for (const Term& term : expand_terms(block.factors, target)) {
    if (!form.add_term(term))
      return Rejection{form.describe_budget_excess().value_or("this term is not quadratic in it"), term.span,
                       term.value};
  }
  ScaledSum parts = form.write_block(block);
  block.solver = make_normal_solver(target.size(), block.row, block.column);
  if (auto excess = find_budget_excess({.sweep_ns = block.solver->cost_ns}, kDefaultBudgetTuning))
    return Rejection{std::move(*excess), block.latents[0].span};
  block.solver_input = {block.precision, block.row.size()};
  block.fallback_solver =
      std::make_shared<const LeastSquaresSolver>(block.elements, block.factors, block.row, block.column);
  if (!parts.remainder.equals(0) || block.precision.is_constant()) return block;
  if (auto eigen_solver = make_generalised_eigen_solver(std::move(parts.data), block.row, block.column, block.solver)) {
    block.solver = std::move(eigen_solver);
    block.solver_input = make_vector(parts.factors).to_column();
  }
  return block;
}

std::vector<GaussianBlock> find_gaussian_blocks(std::span<const LatentVariable> latents, const JointDensity& joint,
                                                bool include_independent, std::vector<RejectedBlock>* rejected_blocks) {
  std::vector<LatentVariable> candidates;
  const std::vector<JointDensity> blankets = find_markov_blankets(latents, joint);
  for (std::size_t k = 0; k < latents.size(); ++k) {
    if (latents[k].is_unbounded_real() && is_quadratic(latents.subspan(k, 1), blankets[k]))
      candidates.push_back(latents[k]);
  }
  std::stable_sort(candidates.begin(), candidates.end(), [](const LatentVariable& a, const LatentVariable& b) {
    return a.elements.size() > b.elements.size();
  });
  std::vector<GaussianBlock> blocks;
  while (!candidates.empty()) {
    std::vector<LatentVariable> members = extract_block(candidates, joint);
    std::sort(members.begin(), members.end(),
              [](const LatentVariable& a, const LatentVariable& b) { return a.elements[0] < b.elements[0]; });
    auto result = derive_gaussian_block(members, joint);
    if (const auto* block = std::get_if<GaussianBlock>(&result); block != nullptr && !include_independent) {
      const std::vector<LatentVariable> coupled = find_coupled_latents(*block);
      if (coupled.empty()) continue;
      if (coupled.size() < members.size()) result = derive_gaussian_block(coupled, joint);
    }
    if (auto* block = std::get_if<GaussianBlock>(&result)) {
      blocks.push_back(std::move(*block));
    } else if (rejected_blocks != nullptr) {
      rejected_blocks->push_back({std::move(members), std::get<Rejection>(std::move(result))});
    }
  }
  return blocks;
}

}  // namespace conjux
