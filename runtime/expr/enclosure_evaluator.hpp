// Bounds a scalar expression, and its derivative, while one element of the state ranges over an interval.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "runtime/expr/program.hpp"
#include "runtime/math/enclosure.hpp"

namespace conjux {

class EnclosureEvaluator {
 public:
  // `state` must outlive the evaluator, which may overwrite `element`.
  EnclosureEvaluator(const Expr& scalar, Position element, State& state);

  // The estimated cost of one call of `enclose`; the same on every machine. Infinite, and `enclose` must not be called,
  // if the element reaches a ScatterAdd, or a Scan that calls a block function.
  [[nodiscard]] double get_cost_ns() const { return cost_ns_; }
  // Reads the other elements of the state. Call it before `enclose`, and again whenever they change.
  void prepare();
  Enclosure enclose(double lower, double upper);

 private:
  struct Step {
    Expr node;
    bool is_varying = false;
    std::vector<std::size_t> operands;  // indices of earlier steps
    std::size_t output = 0;             // of `fixed_values_`, or of `block_values_` for a varying block
    std::vector<Enclosure> rows;
  };

  [[nodiscard]] const Enclosure& get_operand(const Step& step, std::size_t k, std::size_t row) const {
    const std::vector<Enclosure>& rows = steps_[step.operands[k]].rows;
    return rows[rows.size() == 1 ? 0 : row];
  }
  void run_step(Step& step, const Bounds& interval);
  [[nodiscard]] Enclosure enclose_selection(const Step& step, std::size_t row) const;
  void estimate_block(Step& step, const Bounds& interval);

  Position element_;
  State& state_;
  std::vector<Step> steps_;
  std::optional<Evaluator> fixed_values_;  // the operands that do not depend on the element
  std::optional<Evaluator> block_values_;
  std::array<std::vector<std::vector<double>>, 3> block_samples_;  // at the ends and the middle of the interval
  double cost_ns_ = 0;
};

}  // namespace conjux
