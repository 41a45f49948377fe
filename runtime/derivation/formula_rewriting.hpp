// Conversion between a model's expressions and formulas, and formula rewriting.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lang/syntax.hpp"
#include "runtime/expr/polynomial.hpp"

namespace conjux::derivation {

using FormulaNodeKind = Formula::Kind;
using FormulaList = std::vector<Formula>;

// Thrown if no exact formula can be written. The caller falls back to a less detailed derivation.
struct FormulaError {};

// Calls `derive`, and returns false instead of throwing if no exact formula can be written.
bool try_derivation(const std::function<void()>& derive);

inline Formula make_number_literal(double value) { return {.kind = FormulaNodeKind::Number, .number = value}; }
inline Formula make_text(std::string text) { return {FormulaNodeKind::Text, std::move(text)}; }
inline Formula make_name(std::string text, FormulaList indices = {}) {
  return {FormulaNodeKind::Name, std::move(text), 0, std::move(indices)};
}
inline Formula make_function_call(std::string text, FormulaList parts) {
  return {FormulaNodeKind::Call, std::move(text), 0, std::move(parts)};
}
inline Formula make_equation(Formula left, Formula right) {
  return make_infix("=", {std::move(left), std::move(right)});
}
inline Formula make_index_range(Formula first, Formula last) {
  return make_infix(":", {std::move(first), std::move(last)});
}
inline Formula make_full_slice() { return make_text(":"); }
inline Formula make_list(FormulaList items) {
  return {FormulaNodeKind::Indicator, "", 0, {make_infix(",", std::move(items))}};
}
// Returns a single operand unchanged.
Formula join_operands(std::string token, FormulaList parts);

inline bool is_infix(const Formula& f, std::string_view token) {
  return f.kind == FormulaNodeKind::Infix && f.text == token;
}
inline bool is_list(const Formula& f) { return f.kind == FormulaNodeKind::Indicator && is_infix(f.parts[0], ","); }
bool has_subformula(const Formula& f, const std::function<bool(const Formula&)>& predicate);
bool contains_name(const Formula& f, std::string_view text);
// An infinity inside a formula is an implementation detail, such as the end of an open interval, and is not printed.
bool has_inner_infinity(const Formula& f);
std::size_t count_formula_nodes(const Formula& f);

// f + offset with the constants folded, and its inverse.
Formula add_offset(const Formula& f, double offset);
std::pair<Formula, double> split_offset(const Formula& f);

// Simultaneous, top-down substitution. Folds offsets, and conditions that become constant.
using Replacements = std::vector<std::pair<Formula, Formula>>;
Formula apply_replacements(const Formula& f, const Replacements& replacements);

Formula convert_to_formula(const syntax::Expression& e);
// The inverse. `find_local_name` may replace any subformula with the name of a local value.
syntax::Expression convert_to_syntax(const Formula& f,
                                     const std::function<std::optional<std::string>(const Formula&)>& find_local_name);

// A loop index and its range.
struct Loop {
  std::string index;
  Formula values;
  friend bool operator==(const Loop&, const Loop&) = default;
};

// A sum, product, max or min. Its loop is stored in a third operand, which is not printed.
Formula make_reduction(std::string reduction, const Loop& loop, Formula body, const FormulaList& conditions = {});

}  // namespace conjux::derivation
