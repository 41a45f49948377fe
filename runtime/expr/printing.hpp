// Converts expressions to statistical notation, using the model's variable names.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/expr/expr.hpp"
#include "runtime/expr/polynomial.hpp"

namespace conjux {

struct PrintOptions {
  bool inline_constants = false;                                           // print a uniform constant as its value
  std::function<std::string(const IndexList&)> format_elements{};          // names an unlabelled Load
  std::string group_index = "k";                                           // the index of a grouped sum: n[k]
  std::size_t max_nodes = 400;                                             // further nodes print as "…"
  std::function<std::optional<Polynomial>(const Expr&)> print_override{};  // may override any node
};

// A column prints as its generic row, and a piecewise column as the sum of its segments.
Formula make_formula(const Expr& e, const PrintOptions& options = {});
Polynomial make_polynomial(const Expr& e, const PrintOptions& options);

// Parses a label such as `x[g[i], 2]` into a name and its indices.
Formula parse_label(std::string_view label);

}  // namespace conjux
