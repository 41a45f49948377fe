// Recurrences as graph nodes. A Scan is the column x that solves x = body(x, inputs), where no row depends on itself.
// Rows may read any other rows, so one node covers initial values, lags, coupled series, groups and either direction.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/expr/expr.hpp"
#include "runtime/expr/scan_schedule.hpp"

namespace conjux {

struct ScanBody {
  // Over placeholders: 0 is the carry, and k + 1 is input k. Every operation in it depends on the carry.
  Expr expression;
  std::shared_ptr<const ScanSchedule> schedule;
  std::shared_ptr<const BlockFunction> function;  // runs the schedule

  [[nodiscard]] std::size_t get_input_size(std::size_t k) const {
    return schedule->input_starts[k + 1] - schedule->input_starts[k];
  }
};

// A leaf that stands for a column until a Rewriter replaces it. It cannot be evaluated.
Expr make_placeholder(Position id, std::size_t row_count);
// The column that a recurrence defines, as its own right side reads it.
inline Expr make_carry(std::size_t row_count) { return make_placeholder(0, row_count); }
// Replaces placeholder k by values[k].
Expr substitute_placeholders(const Expr& e, std::span<const Expr> values);

struct Recurrence {
  std::shared_ptr<const ScanBody> body;
  std::vector<Expr> inputs;  // the largest subexpressions without the carry; they are evaluated in batches
};
// Compiles make_carry(row_count) = right_side. Returns nullopt if a row depends on itself.
std::optional<Recurrence> compile_recurrence(const Expr& right_side, std::size_t row_count);
// Constant-folded if every input is constant.
Expr apply_scan(Recurrence recurrence);
// Both steps, with simplification. No row may depend on itself.
Expr make_scan(const Expr& right_side, std::size_t row_count);

// The right side of `scan`, with `inputs` and a placeholder for the carry.
Expr instantiate_body(const Expr& scan, std::vector<Expr> inputs);

// If `scan` is affine in the inputs that have a direction, its directional derivative; otherwise nullopt.
std::optional<Expr> make_linear_scan(const Expr& scan, std::span<const std::optional<Expr>> directions);

}  // namespace conjux
