// Evaluates a printed formula with the model's data and one state.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/derivation/formula_rewriting.hpp"
#include "runtime/expr/program.hpp"
#include "runtime/model/interpreter.hpp"

namespace conjux::derivation {

// Predicates that are true unless their argument is NaN, which marks an element that an update omits.
inline constexpr const char* kObservedPredicate = "observed";
inline constexpr const char* kInformedPredicate = "informed";

Definitions make_definitions(const Model& model);

// The model and the state must outlive this, and the state must not change.
class FormulaEvaluator final : Environment {
 public:
  FormulaEvaluator(const Model& model, const State& state)
      : model_(model), state_(state), definitions_(make_definitions(model)) {}

  // Returns NaN if `f` has no value, for example if an index is unbound or out of range.
  double operator()(const Formula& f);

 private:
  struct CachedVariable {
    Variable variable;
    std::vector<double> values;
  };

  Variable* find_variable(const std::string& text) override;
  const Variable* find_variable_metadata(const std::string& text) override { return find_variable(text); }
  Expr read_elements(const Variable& variable, const IndexList& elements, const syntax::Expression& where,
                     bool lenient) override;
  [[nodiscard]] Labels get_levels(const Variable& /*variable*/) const override { return nullptr; }
  [[nodiscard]] bool is_all_data(const Variable& /*variable*/) const override { return true; }
  [[nodiscard]] std::vector<std::string> list_names() const override { return {}; }
  [[nodiscard]] double get_test_point(Position address) const override { return state_[address]; }
  void record_sampled_index(SampledIndex /*index*/) override {}

  Array evaluate_formula(const Formula& f, Scope scope);
  Expr evaluate_reduction(const Formula& f, const Scope& scope);

  const Model& model_;
  const State& state_;
  Definitions definitions_;
  std::map<std::string, CachedVariable> cache_;
};

}  // namespace conjux::derivation
