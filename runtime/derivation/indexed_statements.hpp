// Statements in index notation: one generic element, with loops around it.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "runtime/analysis/joint_density.hpp"
#include "runtime/derivation/formula_evaluator.hpp"

namespace conjux::derivation {

// value ~ distribution, for each iteration of the loops that satisfies the conditions.
struct StatementRow {
  Formula value;
  Formula distribution;
  std::vector<Loop> loops;
  FormulaList conditions;
  bool has_offset = false;  // reads the subject at an offset, as in x[t - 1], so a boundary element may lack it

  [[nodiscard]] Formula make_density() const;  // Normal(x[i] | mu, sd = 1)
  [[nodiscard]] Formula make_product() const;  // of the density, over the loops
  friend bool operator==(const StatementRow&, const StatementRow&) = default;
};

// Most member functions throw `FormulaError`.
class IndexedStatements {
 public:
  explicit IndexedStatements(const Model& model);
  IndexedStatements(const IndexedStatements&) = delete;

  [[nodiscard]] const Model& get_model() const { return model_; }
  [[nodiscard]] const Definitions& get_definitions() const { return definitions_; }

  // The `~` statements that contain `locations`, in source order.
  [[nodiscard]] std::vector<const syntax::Statement*> find_statements_at(std::span<const Span> locations) const;
  // The `=` statements through which `f` depends on `variables`.
  [[nodiscard]] std::vector<const syntax::Statement*> find_linking_definitions(
      const Formula& f, std::span<const std::string> variables) const;
  // Keeps whole-array operands if the statement cannot be scalarised. Does not throw.
  StatementRow make_row(const syntax::Statement& statement);

  // mu[k], or mu[2] for one element: a subscript is a number if it is the same for all `elements`.
  Formula make_subject(const IndexList& elements, const Span& statement);
  // One row for each use of `subject` in `statement`, with its indices matched to the subject's.
  std::vector<StatementRow> find_rows_reading(const syntax::Statement& statement, const Formula& subject);
  // Whether `statement` reads an element of `variable` at a constant index.
  bool reads_constant_index(const syntax::Statement& statement, const std::string& variable);

  [[nodiscard]] int compute_rank(const Formula& f) const;
  // `f` must be a vector.
  FormulaList expand_elements(const Formula& f);
  // Whether `f` is computed elementwise from its operands.
  [[nodiscard]] bool is_elementwise(const Formula& f) const;
  // Directly, or through derived quantities.
  [[nodiscard]] bool depends_on(const Formula& f, const std::string& variable) const;
  // Returns NaN if `f` depends on a latent variable.
  double evaluate_on_data(const Formula& f);
  // The first of `candidates` that is neither a variable's name nor used in `reserved`.
  [[nodiscard]] std::string make_fresh_name(std::initializer_list<const char*> candidates,
                                            const Formula& reserved = {}) const;

 private:
  [[nodiscard]] FormulaList get_subscripts(const Formula& f) const;
  [[nodiscard]] Formula select_element(const Formula& f, std::span<const Formula> positions) const;
  [[nodiscard]] Formula select_distribution(const Formula& distribution, std::span<const Formula> positions) const;
  [[nodiscard]] int get_variate_rank(const Formula& distribution) const;
  std::size_t compute_length(const Formula& f);
  StatementRow scalarise_statement(const syntax::Statement& statement);
  Formula find_definition(const Formula& use);
  Formula inline_uses(const Formula& f, const std::string& variable, int depth = 0);
  StatementRow make_inlined_row(const syntax::Statement& statement, const std::string& variable);
  bool may_contain(const Loop& loop, const Formula& value);
  std::optional<StatementRow> match_use(StatementRow row, Formula use, const Formula& subject);

  const Model& model_;
  Definitions definitions_;
  State empty_state_;
  FormulaEvaluator data_evaluator_;
  std::multimap<std::string, const syntax::Statement*> deterministic_statements_;
  mutable std::map<std::pair<std::string, std::string>, bool> dependency_cache_;
};

// The 1-based subscripts of the element at `address`.
std::vector<double> compute_subscripts(const Variable& variable, Position address);

}  // namespace conjux::derivation
