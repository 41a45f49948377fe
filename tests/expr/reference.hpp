// A reference evaluator for expressions, in scalar doubles and loops.
#pragma once

#include <cstddef>
#include <vector>

#include "runtime/expr/program.hpp"

namespace conjux::reference {

// A value for each row, or one for all rows.
using Values = std::vector<double>;

inline double get_row(const Values& values, std::size_t row) { return values.at(values.size() == 1 ? 0 : row); }

Values apply(Op op, const std::vector<Values>& args);
Values select(const Values& selector, Position first, const std::vector<Values>& branches);
Values look_up(const Values& position, const Values& table, std::size_t size);
Values take(const Values& values, const IndexList& rows);
Values reduce(Op op, const Values& values, const IndexList& groups, std::size_t size);

// Evaluates a graph node by node, without compilation.
Values evaluate(const Expr& root, const State& state);

State make_state(const Values& values);

// Within a tolerance that is relative for large values and absolute for small ones.
bool is_close(double actual, double expected, double tolerance);

}  // namespace conjux::reference
