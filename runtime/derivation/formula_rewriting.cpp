#include "runtime/derivation/formula_rewriting.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "lang/error.hpp"
#include "runtime/analysis/statistic_expansion.hpp"
#include "runtime/model/interpreter.hpp"

namespace conjux::derivation {
namespace {

using syntax::Expression;

bool is_operator(std::string_view text) {
  constexpr std::array<std::string_view, 15> kOperators{"+",  "-", "*",  "/",  "^",  "@",   "%", "<",
                                                        "<=", ">", ">=", "==", "!=", "and", "or"};
  return std::ranges::count(kOperators, text) > 0;
}

std::optional<bool> evaluate_condition(const Formula& f) {
  if (f.kind == FormulaNodeKind::Number) return f.number != 0;
  if (f.parts.size() != 2 || f.kind == FormulaNodeKind::Name) return std::nullopt;
  if (f.parts[0].kind != FormulaNodeKind::Number || f.parts[1].kind != FormulaNodeKind::Number) return std::nullopt;
  const double difference = f.parts[0].number - f.parts[1].number;
  if (f.text == "==" || f.text == "near" || f.text == "equals" || f.text == "!=")
    return (difference == 0) != (f.text == "!=");
  if (f.text == "<" || f.text == ">=") return (difference < 0) == (f.text == "<");
  if (f.text == ">" || f.text == "<=") return (difference > 0) == (f.text == ">");
  return std::nullopt;
}

Formula fold_constants(Formula f) {
  if (f.kind == FormulaNodeKind::Call && f.text == "ifelse") {
    if (const std::optional<bool> is_true = evaluate_condition(f.parts[0])) return f.parts[*is_true ? 1 : 2];
  }
  if (is_infix(f, "*") && f.parts.size() == 2) {
    for (const std::size_t k : {0, 1}) {
      if (f.parts[k] == make_number_literal(0) || f.parts[1 - k] == make_number_literal(1)) return f.parts[k];
    }
  }
  const auto [base, offset] = split_offset(f);
  return base == f ? f : add_offset(base, offset);
}

Expression make_operation(std::string text, std::vector<Expression> operands) {
  return {.kind = syntax::Kind::Call, .name = std::move(text), .children = std::move(operands)};
}

Expression convert_infix_to_syntax(const std::string& token, std::vector<Expression> parts) {
  if (token == ":") return {.kind = syntax::Kind::Range, .children = std::move(parts)};
  if (token == ",") return {.kind = syntax::Kind::List, .children = std::move(parts)};
  Expression result = std::move(parts[0]);
  for (std::size_t k = 1; k < parts.size(); ++k)
    result = make_operation(token, {std::move(result), std::move(parts[k])});
  return result;
}

}  // namespace

bool try_derivation(const std::function<void()>& derive) {
  try {
    derive();
    return true;
  } catch (const FormulaError&) {
    return false;
  } catch (const ExpansionError&) {
    return false;
  } catch (const RaggedShapes&) {
    return false;
  } catch (const Error&) {
    return false;
  }
}

Formula join_operands(std::string token, FormulaList parts) {
  return parts.size() == 1 ? std::move(parts[0]) : make_infix(std::move(token), std::move(parts));
}

bool has_subformula(const Formula& f, const std::function<bool(const Formula&)>& predicate) {
  return predicate(f) ||
         std::ranges::any_of(f.parts, [&](const Formula& part) { return has_subformula(part, predicate); });
}

bool contains_name(const Formula& f, std::string_view text) {
  return has_subformula(f,
                        [&](const Formula& part) { return part.kind == FormulaNodeKind::Name && part.text == text; });
}

bool has_inner_infinity(const Formula& f) {
  return f.kind != FormulaNodeKind::Number && has_subformula(f, [](const Formula& part) {
           return part.kind == FormulaNodeKind::Number && std::isinf(part.number);
         });
}

std::size_t count_formula_nodes(const Formula& f) {
  std::size_t node_count = 1;
  for (const Formula& part : f.parts) node_count += count_formula_nodes(part);
  return node_count;
}

std::pair<Formula, double> split_offset(const Formula& f) {
  if (!(is_infix(f, "+") || is_infix(f, "-")) || f.parts.size() != 2 || f.parts[1].kind != FormulaNodeKind::Number)
    return {f, 0};
  auto [base, offset] = split_offset(f.parts[0]);
  return {std::move(base), offset + (f.text == "+" ? 1 : -1) * f.parts[1].number};
}

Formula add_offset(const Formula& f, double offset) {
  auto [base, existing_offset] = split_offset(f);
  offset += existing_offset;
  if (base.kind == FormulaNodeKind::Number) return make_number_literal(base.number + offset);
  return offset == 0 ? base
                     : make_infix(offset > 0 ? "+" : "-", {std::move(base), make_number_literal(std::abs(offset))});
}

Formula apply_replacements(const Formula& f, const Replacements& replacements) {
  for (const auto& [from, to] : replacements) {
    if (f == from) return to;
  }
  Formula result{f.kind, f.text, f.number};
  for (const Formula& part : f.parts) result.parts.push_back(apply_replacements(part, replacements));
  return result.parts == f.parts ? result : fold_constants(std::move(result));
}

namespace {

// An unnamed function of the variables in `e`.
Formula abbreviate_expression(const Expression& e) {
  std::set<std::string> names;
  for (std::vector<const Expression*> pending{&e}; !pending.empty();) {
    const Expression& next = *pending.back();
    pending.pop_back();
    if (next.kind == syntax::Kind::Name) names.insert(next.name);
    for (const Expression& child : next.children) pending.push_back(&child);
  }
  FormulaList arguments;
  for (const std::string& name : names) arguments.push_back(make_name(name));
  return make_function_call("…", std::move(arguments));
}

Formula convert_subexpression(const Expression& e, int depth) {
  constexpr int kMaxDepth = 256;  // bounds the stack of every function that recurses over a formula
  if (depth >= kMaxDepth && !e.children.empty()) return abbreviate_expression(e);
  FormulaList parts;
  for (const Expression& child : e.children) {
    Formula part = convert_subexpression(child, depth + 1);
    parts.push_back(child.keyword.empty() ? std::move(part) : make_equation(make_text(child.keyword), std::move(part)));
  }
  switch (e.kind) {
    case syntax::Kind::Number:
      return make_number_literal(e.number);
    case syntax::Kind::Name:
      return make_name(e.name);
    case syntax::Kind::String:
      return make_text('"' + e.name + '"');
    case syntax::Kind::Index:
      if (e.children[0].kind != syntax::Kind::Name) return make_function_call("element", std::move(parts));
      parts.erase(parts.begin());
      return make_name(e.children[0].name, std::move(parts));
    case syntax::Kind::Range:
      return make_infix(":", std::move(parts));
    case syntax::Kind::All:
      return make_full_slice();
    case syntax::Kind::List:
      return make_list(std::move(parts));
    case syntax::Kind::If:
      return make_function_call("ifelse", std::move(parts));
    case syntax::Kind::Call:
      break;
  }
  if (e.name == "neg") return {FormulaNodeKind::Negation, "", 0, std::move(parts)};
  if (e.name == "add") return join_operands("+", std::move(parts));
  return is_operator(e.name) ? make_infix(e.name, std::move(parts)) : make_function_call(e.name, std::move(parts));
}

}  // namespace

Formula convert_to_formula(const Expression& e) { return convert_subexpression(e, 0); }

Expression convert_to_syntax(const Formula& f,
                             const std::function<std::optional<std::string>(const Formula&)>& find_local_name) {
  if (const auto local = find_local_name(f)) return {.kind = syntax::Kind::Name, .name = *local};
  if (is_infix(f, "=")) {
    Expression argument = convert_to_syntax(f.parts[1], find_local_name);
    argument.keyword = f.parts[0].text;
    return argument;
  }
  std::vector<Expression> parts;
  for (const Formula& part : f.parts) parts.push_back(convert_to_syntax(part, find_local_name));
  switch (f.kind) {
    case FormulaNodeKind::Number:
      return {.number = f.number};
    case FormulaNodeKind::Name:
      parts.insert(parts.begin(), {.kind = syntax::Kind::Name, .name = f.text});
      return parts.size() == 1 ? parts[0] : Expression{.kind = syntax::Kind::Index, .children = std::move(parts)};
    case FormulaNodeKind::Infix:
      return convert_infix_to_syntax(f.text, std::move(parts));
    case FormulaNodeKind::Negation:
      return make_operation("neg", std::move(parts));
    case FormulaNodeKind::Indicator:
      return parts[0];
    case FormulaNodeKind::Call:
      if (f.text == "ifelse") return {.kind = syntax::Kind::If, .children = std::move(parts)};
      if (f.text == "element") return {.kind = syntax::Kind::Index, .children = std::move(parts)};
      return make_operation(f.text, std::move(parts));
    default:
      if (f == make_full_slice()) return {.kind = syntax::Kind::All};
      if (f.text.starts_with('"')) return {.kind = syntax::Kind::String, .name = f.text.substr(1, f.text.size() - 2)};
      throw FormulaError{};
  }
}

Formula make_reduction(std::string reduction, const Loop& loop, Formula body, const FormulaList& conditions) {
  Formula full_range = make_infix("∈", {make_name(loop.index), loop.values});
  const bool has_implicit_range = !is_infix(loop.values, ":") || loop.values.parts[0] == make_number_literal(1);
  Formula displayed_range = has_implicit_range ? make_name(loop.index) : full_range;
  if (!conditions.empty())
    displayed_range = make_infix("such that", {std::move(displayed_range), join_operands(",", conditions)});
  return {FormulaNodeKind::Reduction,
          std::move(reduction),
          0,
          {std::move(body), std::move(displayed_range), std::move(full_range)}};
}

}  // namespace conjux::derivation
