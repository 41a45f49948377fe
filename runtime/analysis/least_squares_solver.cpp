#include "runtime/analysis/least_squares_solver.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <optional>
#include <utility>

#include "runtime/analysis/affine.hpp"
#include "runtime/analysis/givens_factor.hpp"
#include "runtime/analysis/normal_solver.hpp"
#include "runtime/analysis/terms.hpp"
#include "runtime/expr/program.hpp"

namespace conjux {
namespace {

// A quadratic form r'Mr in residuals r, as the density of a multivariate normal has.
class ResidualForm {
 public:
  void add_product(Extended weight, const WeightedRow& left, const WeightedRow& right) {
    const std::size_t i = find_residual_index(left);
    const std::size_t j = find_residual_index(right);
    upper_[std::min(i, j)][std::max(i, j)] += i == j ? weight : weight / 2;
  }

  // Appends the same form as a sum of squares, from M = LDL'. Returns false unless M is positive semidefinite.
  bool append_squares(std::vector<WeightedRow>& rows) && {
    constexpr Extended kMinRelativePivot = 1e-13L;
    std::vector<Extended> diagonal;
    for (std::size_t i = 0; i < upper_.size(); ++i) diagonal.push_back(upper_[i][i]);
    for (std::size_t i = 0; i < upper_.size(); ++i) {
      const Extended pivot = upper_[i][i];
      if (!(diagonal[i] > 0) || pivot < -kMinRelativePivot * diagonal[i]) return false;
      if (pivot <= kMinRelativePivot * diagonal[i]) continue;
      WeightedRow& row = rows.emplace_back(WeightedRow{.weight = pivot});
      for (auto entry = upper_[i].begin(); entry != upper_[i].end(); ++entry) {
        const auto [j, value] = *entry;
        const Extended multiplier = value / pivot;
        row.target += multiplier * residuals_[j].target;
        for (const WeightedRow::Entry& term : residuals_[j].entries)
          row.entries.push_back({term.column, multiplier * term.value, 0});
        for (auto later = entry; j > i && later != upper_[i].end(); ++later)
          upper_[j][later->first] -= multiplier * later->second;
      }
      row.merge_entries();
    }
    return true;
  }

 private:
  std::size_t find_residual_index(const WeightedRow& residual) {
    std::vector<Extended> key{residual.target};
    for (const WeightedRow::Entry& entry : residual.entries)
      key.insert(key.end(), {static_cast<Extended>(entry.column), entry.value});
    const auto [position, is_new] = indices_.try_emplace(std::move(key), residuals_.size());
    if (is_new) {
      residuals_.push_back(residual);
      upper_.emplace_back();
    }
    return position->second;
  }

  std::map<std::vector<Extended>, std::size_t> indices_;
  std::vector<WeightedRow> residuals_;
  std::vector<std::map<std::size_t, Extended>> upper_;  // the rows of M, from the diagonal on
};

// Rewrites r * (M r) as one product of two residuals for each entry of a constant M.
Term distribute_product(const Term& term) {
  if (!term.value.is(Op::Mul)) return term;
  const Expr& sum = term.value[1];
  if (sum->kind != Kind::Reduce || sum->op != Op::Add || sum->row_count != term.row_count || !sum[0].is(Op::Mul) ||
      !sum[0][0].is_constant())
    return term;
  return {gather(term.weight, sum->index) * sum[0][0], gather(term.value[0], sum->index) * sum[0][1], sum->index.size(),
          term.span};
}

}  // namespace

// One program computes the weights, offsets and coefficients of every term.
class LeastSquaresSolver::CompiledTerms {
 public:
  struct Factorisation {
    GivensFactor factor;
    Extended log_constant;  // the part of the log density that does not involve the elements
  };

  explicit CompiledTerms(const LeastSquaresSolver& solver)
      : input_count_(solver.input_elements_.size()),
        order_(find_elimination_order(solver.elements_.size(), solver.rows_, solver.columns_)) {
    ElementSet target(solver.elements_);
    std::vector<Column> outputs(1);
    for (const Factor& factor : solver.factors_) {
      AffineAnalyser analyser(target);
      const TermExpansion expansion = expand_factor(factor, target);
      outputs[0].values += expansion.remainder;
      std::vector<TermLayout>& layouts = factor_layouts_.emplace_back();
      for (const Term& term : expansion.terms) {
        std::optional<TermLayout> layout = add_term_outputs(distribute_product(term), analyser, outputs);
        if (!layout) return;
        layouts.push_back(std::move(*layout));
      }
    }
    if (input_count_ > 0) {
      Rewriter renumber =
          make_substitution({{make_load(IndexList::make_identity(input_count_)), solver.input_elements_}});
      for (Column& output : outputs) output.values = renumber(output.values);
    }
    program_.emplace(outputs);
  }

  [[nodiscard]] const IndexList& get_order() const { return order_; }

  [[nodiscard]] std::optional<Factorisation> factorise(const double* inputs) const {
    if (!program_) return std::nullopt;
    State state(input_count_ + 1);
    for (std::size_t i = 0; i < input_count_; ++i) state[i] = inputs[i];
    Evaluator evaluator(*program_, state);
    evaluator.run();
    Extended log_constant = evaluator[0][0];
    if (std::isnan(log_constant)) return std::nullopt;
    std::vector<WeightedRow> rows;
    std::vector<Extended> shift(order_.size());
    for (const std::vector<TermLayout>& layouts : factor_layouts_) {
      const bool has_products = std::ranges::any_of(layouts, [](const TermLayout& t) { return t.right.has_value(); });
      ResidualForm form;
      for (const TermLayout& layout : layouts) {
        std::vector<WeightedRow> left = read_residuals(layout, layout.left, evaluator);
        const std::vector<WeightedRow> right =
            layout.right ? read_residuals(layout, *layout.right, evaluator) : std::vector<WeightedRow>();
        for (std::size_t i = 0; i < left.size(); ++i) {
          WeightedRow& row = left[i];
          if (row.weight == 0) continue;
          if (!std::isfinite(row.weight + row.target)) return std::nullopt;
          if (layout.is_linear) {
            log_constant += row.weight * row.target / 2;
            for (const WeightedRow::Entry& entry : row.entries) shift[entry.column] -= row.weight * entry.value / 2;
          } else if (has_products) {
            form.add_product(row.weight, row, layout.right ? right[i] : row);
          } else {
            rows.push_back(std::move(row));
          }
        }
      }
      if (!std::move(form).append_squares(rows)) return std::nullopt;
    }
    GivensFactor factor(order_.size(), std::move(rows));
    if (!factor.has_full_rank()) return std::nullopt;
    factor.add_shift(std::move(shift));
    return Factorisation{std::move(factor), log_constant};
  }

 private:
  // The program's outputs from `first_output` on are the offset, then the coefficients of each Jacobian block.
  struct ResidualLayout {
    std::size_t first_output = 0;
    std::vector<JacobianBlock> jacobian;
  };
  // The term is -weight / 2 times: `left` if it is linear, else left * right, or left^2 if there is no `right`.
  struct TermLayout {
    std::size_t weight_output = 0;  // followed by its logarithm, which overflows later
    bool is_linear = false;
    ResidualLayout left;
    std::optional<ResidualLayout> right;
  };

  static std::optional<TermLayout> add_term_outputs(const Term& term, AffineAnalyser& analyser,
                                                    std::vector<Column>& outputs) {
    const auto add_residual = [&](const Expr& residual) -> std::optional<ResidualLayout> {
      std::optional<AffineForm> form = analyser(residual, term.row_count);
      if (!form) return std::nullopt;
      ResidualLayout layout{outputs.size(), std::move(form->jacobian)};
      outputs.push_back({form->offset, term.row_count});
      for (const JacobianBlock& block : layout.jacobian) outputs.push_back({block.coefficient, block.rows.size()});
      return layout;
    };
    TermLayout layout{.weight_output = outputs.size(),
                      .is_linear = !term.value.is(Op::Square) && !term.value.is(Op::Mul)};
    outputs.push_back({-2 * term.weight, term.row_count});
    outputs.push_back({log(-2 * term.weight), term.row_count});
    std::optional<ResidualLayout> left = add_residual(layout.is_linear ? term.value : term.value[0]);
    if (!left) return std::nullopt;
    layout.left = std::move(*left);
    if (!term.value.is(Op::Mul)) return layout;
    layout.right = add_residual(term.value[1]);
    return layout.right ? std::optional(std::move(layout)) : std::nullopt;
  }

  [[nodiscard]] std::vector<WeightedRow> read_residuals(const TermLayout& term, const ResidualLayout& residual,
                                                        const Evaluator& evaluator) const {
    std::vector<WeightedRow> rows(evaluator[term.weight_output].size());
    std::size_t output = residual.first_output;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const double weight = evaluator[term.weight_output][i];
      const Extended log_weight = evaluator[term.weight_output + 1][i];
      rows[i].weight = std::isnormal(weight) || std::isnan(log_weight) ? weight : std::exp(log_weight);
      rows[i].target = -evaluator[output][i];
      rows[i].entries.reserve(std::min<std::size_t>(residual.jacobian.size(), 8));
    }
    for (const JacobianBlock& block : residual.jacobian) {
      const std::span<const double> coefficients = evaluator[++output];
      for (std::size_t i = 0; i < block.rows.size(); ++i)
        rows[block.rows[i]].entries.push_back({order_[block.columns[i]], coefficients[i], 0});
    }
    for (WeightedRow& row : rows) row.merge_entries();
    return rows;
  }

  std::size_t input_count_;
  IndexList order_;  // the column of each element
  std::vector<std::vector<TermLayout>> factor_layouts_;
  std::optional<Program> program_;
};

LeastSquaresSolver::LeastSquaresSolver(IndexList elements, std::vector<Factor> factors, IndexList rows,
                                       IndexList columns)
    : elements_(std::move(elements)),
      factors_(std::move(factors)),
      rows_(std::move(rows)),
      columns_(std::move(columns)) {
  const IndexList read_elements = find_read_elements(factors_);
  const IndexLookup own_elements(elements_);
  input_elements_ = read_elements.take(IndexList::find_all(
      read_elements.size(), [&](std::size_t i) { return own_elements(read_elements[i]) == kInvalidIndex; }));
}

const LeastSquaresSolver::CompiledTerms& LeastSquaresSolver::get_compiled_terms() const {
  std::call_once(compiled_flag_, [this] {
    const ExprScope scope(make_expr_context(context_.lock()));  // any chain's thread may get here first
    compiled_terms_ = std::make_shared<const CompiledTerms>(*this);
  });
  return *compiled_terms_;
}

double LeastSquaresSolver::compute_log_integral(const double* inputs) const {
  const auto result = get_compiled_terms().factorise(inputs);
  if (!result) return kNaN;
  const Extended log_normaliser = static_cast<double>(elements_.size()) * std::log(2 * std::numbers::pi);
  return static_cast<double>(
      result->log_constant +
      (log_normaliser - result->factor.compute_log_determinant() - result->factor.get_minimum()) / 2);
}

void LeastSquaresSolver::compute_draw(const double* inputs, const double* standard_normals, double* out) const {
  const CompiledTerms& terms = get_compiled_terms();
  const std::size_t size = elements_.size();
  const auto result = terms.factorise(inputs);
  if (!result) return void(std::fill_n(out, size + 1, kNaN));
  const std::vector<Extended> draw = result->factor.compute_draw({standard_normals, size});
  for (std::size_t i = 0; i < size; ++i) out[i] = static_cast<double>(draw[terms.get_order()[i]]);
  out[size] = static_cast<double>(result->factor.compute_log_determinant());
}

std::vector<double> LeastSquaresSolver::compute_variances(const double* inputs, const IndexList& indices) const {
  const CompiledTerms& terms = get_compiled_terms();
  const auto result = terms.factorise(inputs);
  std::vector<double> variances(indices.size(), kNaN);
  for (std::size_t i = 0; result && i < indices.size(); ++i)
    variances[i] = static_cast<double>(result->factor.compute_variance(terms.get_order()[indices[i]]));
  return variances;
}

}  // namespace conjux
