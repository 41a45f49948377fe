// A scalar family's expressions as numeric functions. Each is compiled on first use.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "runtime/distributions/family.hpp"
#include "runtime/expr/enclosure_evaluator.hpp"
#include "runtime/expr/program.hpp"

namespace conjux {

class CompiledFamily {
 public:
  enum class FormulaKind : std::uint8_t {
    LogDensity,
    StableLogDensity,
    LogCdf,
    LogSurvival,
    LowerBound,
    UpperBound,
    Requirements,
    Mean,
    Variance,
    Mode
  };

  CompiledFamily(const Family& family, std::vector<std::size_t> sizes);

  // Each returns whether any value changed.
  bool set_arguments(Values arguments);
  bool set_arguments(std::span<const double> elements);

  [[nodiscard]] Values get_arguments() const { return {arguments_}; }
  [[nodiscard]] std::span<const double> get_elements() const { return {state_.data() + 1, state_.size() - 1}; }

  // The family must have the formula. The first four are functions of an x inside the support. The stable log density
  // replaces the usual one where a shape or a count is large.
  double operator()(FormulaKind kind, double x = 0);

  // Bounds on the log density as a function of x.
  EnclosureEvaluator& get_enclosure();

 private:
  struct CompiledFormula {
    std::optional<Evaluator> evaluator;
    std::uint64_t prepared_version = 0;
  };

  [[nodiscard]] Expr build_expression(FormulaKind kind) const;
  [[nodiscard]] bool has_large_shape(double x) const;
  bool update_elements(std::span<const double> values, double* elements);

  const Family& family_;
  State state_;  // x, then the arguments
  std::vector<std::span<const double>> arguments_;
  std::array<CompiledFormula, static_cast<std::size_t>(FormulaKind::Mode) + 1> compiled_;
  std::optional<EnclosureEvaluator> enclosure_;
  std::uint64_t version_ = 1;
};

}  // namespace conjux
