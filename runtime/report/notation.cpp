// Formats a formula in a notation, with the fewest brackets that preserve its meaning.
#include "runtime/report/notation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "runtime/report/numbers.hpp"

namespace conjux {

const std::array<GreekLetter, 34> kGreekLetters{{
    {"alpha", "α"}, {"beta", "β"},  {"gamma", "γ"},   {"delta", "δ"},  {"epsilon", "ε"}, {"zeta", "ζ"},   {"eta", "η"},
    {"theta", "θ"}, {"iota", "ι"},  {"kappa", "κ"},   {"lambda", "λ"}, {"mu", "μ"},      {"nu", "ν"},     {"xi", "ξ"},
    {"pi", "π"},    {"rho", "ρ"},   {"sigma", "σ"},   {"tau", "τ"},    {"upsilon", "υ"}, {"phi", "φ"},    {"chi", "χ"},
    {"psi", "ψ"},   {"omega", "ω"}, {"Gamma", "Γ"},   {"Delta", "Δ"},  {"Theta", "Θ"},   {"Lambda", "Λ"}, {"Xi", "Ξ"},
    {"Pi", "Π"},    {"Sigma", "Σ"}, {"Upsilon", "Υ"}, {"Phi", "Φ"},    {"Psi", "Ψ"},     {"Omega", "Ω"},
}};

namespace {

constexpr std::array<Operator, 24> kOperators{{
    {"=", Precedence::Statement, " = ", " = ", "="},
    {"~", Precedence::Statement, " ~ ", " \\sim ", "∼"},
    {"∝", Precedence::Statement, " ∝ ", " \\propto ", "∝"},
    {"≈", Precedence::Statement, " ≈ ", " \\approx ", "≈"},
    {"|", Precedence::Statement, " | ", " \\mid ", "∣"},
    {",", Precedence::Statement, ", ", ",\\; ", ","},
    {"⇒", Precedence::Statement, "  ⇒  ", " \\;\\Rightarrow\\; ", "⇒"},
    {"where", Precedence::Statement, ", where ", ",\\;\\text{ where }", ",\u00A0where"},
    {"such that", Precedence::Statement, ": ", " \\colon ", ":"},
    {"∈", Precedence::Statement, " ∈ ", " \\in ", "∈"},
    {":", Precedence::Comparison, ":", " {:} ", ":"},
    {"or", Precedence::Or, " or ", " \\lor ", "∨"},
    {"and", Precedence::And, " and ", " \\land ", "∧"},
    {"<", Precedence::Comparison, " < ", " < ", "<"},
    {"<=", Precedence::Comparison, " ≤ ", " \\le ", "≤"},
    {">", Precedence::Comparison, " > ", " > ", ">"},
    {">=", Precedence::Comparison, " ≥ ", " \\ge ", "≥"},
    {"==", Precedence::Comparison, " = ", " = ", "="},
    {"!=", Precedence::Comparison, " ≠ ", " \\ne ", "≠"},
    {"+", Precedence::Sum, " + ", " + ", "+"},
    {"-", Precedence::Sum, " - ", " - ", "−"},
    {"*", Precedence::Product, " * ", " \\cdot ", "⋅"},
    {"@", Precedence::Product, " @ ", " \\, ", "\u2062"},
    {"/", Precedence::Product, " / ", " / ", "/"},
}};

const Operator* find_operator(std::string_view token) {
  const auto* match = std::ranges::find(kOperators, token, &Operator::token);
  return match == kOperators.end() ? nullptr : match;
}

struct Fragment {
  std::string text;
  Precedence precedence = Precedence::Atom;
  bool is_negative = false;         // has a leading minus sign that is not yet in `text`
  bool starts_with_number = false;  // starts with a digit or fraction, so it cannot be juxtaposed after a factor
  bool ends_in_reduction = false;   // ends in the body of a reduction, which would absorb a further factor
  bool ends_in_product = false;     // is, or ends in, an indexed product; another may follow without brackets
};

template <typename... Arguments>
std::string apply_format(std::string_view format, const Arguments&... arguments) {
  return fmt::format(fmt::runtime(format), arguments...);
}

class FormulaFormatter {
 public:
  explicit FormulaFormatter(const Notation& notation) : notation_(notation) {}

  [[nodiscard]] std::string format_complete(const Formula& formula) const {
    return format_with_sign(format_fragment(formula));
  }

 private:
  [[nodiscard]] Fragment format_fragment(const Formula& formula) const {
    switch (formula.kind) {
      case Formula::Kind::Number:
        return format_number(formula.number);
      case Formula::Kind::Name:
        return format_name(formula);
      case Formula::Kind::Text:
        return {notation_.format_text(formula.text)};
      case Formula::Kind::Infix:
        return format_infix(formula);
      case Formula::Kind::Negation:
        return format_negation(format_fragment(formula.parts.at(0)));
      case Formula::Kind::Call:
        return format_call(formula);
      case Formula::Kind::Indicator:
        return {notation_.format_brackets('[', format_complete(formula.parts.at(0)), ']')};
      case Formula::Kind::Reduction:
        return format_reduction(formula);
    }
    return {};
  }

  [[nodiscard]] std::string format_with_sign(const Fragment& fragment) const {
    return fragment.is_negative ? apply_format(notation_.negation_format, fragment.text) : fragment.text;
  }

  [[nodiscard]] Fragment parenthesise_if(bool is_needed, Fragment fragment) const {
    if (is_needed) return {notation_.format_brackets('(', format_with_sign(fragment), ')')};
    return fragment;
  }

  [[nodiscard]] std::string format_operator(std::string_view token) const {
    return notation_.format_operator(*find_operator(token));
  }

  [[nodiscard]] std::string format_list(std::span<const Formula> parts, std::string_view separator) const {
    std::string text;
    for (const Formula& part : parts) text.append(text.empty() ? "" : separator) += format_complete(part);
    return text;
  }

  [[nodiscard]] Fragment format_number(double value) const {
    if (std::isnan(value)) return {notation_.format_text("NA")};
    if (std::isinf(value)) return {std::string(notation_.infinity), Precedence::Atom, value < 0};
    const std::string digits = format_rounded(std::abs(value), 6);
    const std::size_t exponent_offset = digits.find('e');
    if (exponent_offset == std::string::npos || notation_.scientific_format.empty())
      return {apply_format(notation_.number_format, digits), Precedence::Atom, value < 0, true};
    return {apply_format(notation_.scientific_format, digits.substr(0, exponent_offset),
                         std::stoi(digits.substr(exponent_offset + 1))),
            Precedence::Product, value < 0, true};
  }

  // In a notation with Greek letters, alpha1 is α₁ and sigma2 is σ².
  [[nodiscard]] Fragment format_name(const Formula& formula) const {
    const std::string_view stem =
        std::string_view(formula.text).substr(0, formula.text.find_last_not_of("0123456789") + 1);
    const std::string_view digits = std::string_view(formula.text).substr(stem.size());
    const auto* greek = std::ranges::find_if(
        kGreekLetters, [&](auto candidate) { return stem == candidate.name || stem == candidate.letter; });
    const bool is_greek = notation_.format_greek != nullptr && greek != kGreekLetters.end();
    const bool is_squared = is_greek && greek->name == "sigma" && digits == "2";

    std::string indices = format_list(formula.parts, notation_.index_separator);
    if (is_greek && !is_squared && !digits.empty()) {
      indices = apply_format(notation_.number_format, digits) +
                std::string(indices.empty() ? "" : notation_.index_separator) + indices;
    }
    std::string text = is_greek ? notation_.format_greek(*greek) : notation_.format_name(formula.text);
    if (!indices.empty()) text = apply_format(notation_.subscript_format, text, indices);
    if (is_squared)
      return {apply_format(notation_.power_format, text, apply_format(notation_.number_format, "2")),
              Precedence::Power};
    return {text};
  }

  [[nodiscard]] Fragment format_negation(const Fragment& operand) const {
    Fragment result = parenthesise_if(operand.is_negative || operand.precedence <= Precedence::Sum, operand);
    result.is_negative = true;
    return result;
  }

  [[nodiscard]] Fragment format_call(const Formula& formula) const {
    const std::string arguments = format_list(formula.parts, format_operator(","));
    if (formula.text == "sqrt") return {apply_format(notation_.root_format, arguments)};
    if (formula.text.starts_with("∂")) return {notation_.format_text(formula.text) + arguments};
    const bool has_density_argument = formula.parts.size() == 1 && formula.parts[0].kind == Formula::Kind::Call &&
                                      !formula.parts[0].parts.empty() && formula.parts[0].parts[0].text == "|";
    if (formula.text == "log" && has_density_argument)
      return {notation_.format_function("log") + notation_.format_text(" ") + arguments};
    if (formula.text == "abs") return {notation_.format_brackets('|', arguments, '|')};
    return {notation_.format_function(formula.text) + notation_.format_brackets('(', arguments, ')')};
  }

  [[nodiscard]] Fragment format_reduction(const Formula& formula) const {
    const bool is_extremum = formula.text != "sum" && formula.text != "product" && formula.text != "integral";
    std::string head = is_extremum ? notation_.format_function(formula.text)
                                   : std::string(formula.text == "sum"       ? notation_.sum_symbol
                                                 : formula.text == "product" ? notation_.product_symbol
                                                                             : notation_.integral_symbol);
    if (formula.parts.size() > 1) {
      const Fragment range = format_fragment(formula.parts[1]);
      head = apply_format(
          notation_.range_format, head,
          format_with_sign(parenthesise_if(is_single_line() && range.precedence < Precedence::Atom, range)));
    }
    const Fragment term = format_fragment(formula.parts.at(0));
    if (is_extremum) return {head + parenthesise_if(true, term).text};
    const std::string body = parenthesise_if(term.is_negative || term.precedence <= Precedence::Sum, term).text;
    return {.text = apply_format(notation_.reduction_format, head, body),
            .precedence = Precedence::Product,
            .ends_in_reduction = true,
            .ends_in_product = formula.text == "product"};
  }

  [[nodiscard]] Fragment format_infix(const Formula& formula) const {
    if (formula.text == "^") return format_power(formula.parts);
    const auto is_nonnegative_number = [](const Formula& f) {
      return f.kind == Formula::Kind::Number && f.number >= 0;
    };
    if (formula.text == "/" && is_single_line() && formula.parts.size() == 2 &&
        std::ranges::all_of(formula.parts, is_nonnegative_number)) {
      return {format_list(formula.parts, "/"), Precedence::Product};
    }
    Fragment result = format_fragment(formula.parts.at(0));
    const Operator* op = find_operator(formula.text);
    const Precedence precedence = op != nullptr ? op->precedence : Precedence::Comparison;
    if (precedence < Precedence::Sum && formula.parts.size() > 1) {
      return format_relation(
          formula, precedence,
          op != nullptr ? notation_.format_operator(*op) : notation_.format_text(" " + formula.text + " "));
    }
    for (const Formula& part : std::span(formula.parts).subspan(1)) {
      result = precedence == Precedence::Sum ? format_sum(std::move(result), formula.text == "-", format_fragment(part))
                                             : format_product(std::move(result), formula.text, format_fragment(part));
    }
    return result;
  }

  [[nodiscard]] Fragment format_relation(const Formula& formula, Precedence precedence,
                                         const std::string& separator) const {
    Fragment result{.precedence = precedence};
    for (const Formula& part : formula.parts) {
      const Fragment fragment = format_fragment(part);
      const bool is_comparison = fragment.precedence == Precedence::Comparison;
      const bool would_chain = is_comparison && (formula.text == "=" || precedence == Precedence::Comparison);
      if (&part != formula.parts.data()) result.text += separator;
      result.text += format_with_sign(parenthesise_if(fragment.precedence < precedence || would_chain, fragment));
    }
    return result;
  }

  [[nodiscard]] Fragment format_sum(Fragment left, bool is_subtraction, const Fragment& right) const {
    const bool needs_parentheses = left.precedence < Precedence::Sum;
    Fragment result = parenthesise_if(needs_parentheses, std::move(left));
    const Fragment term = parenthesise_if(
        is_subtraction ? right.is_negative || right.precedence <= Precedence::Sum : right.precedence < Precedence::Sum,
        right);
    result.text += format_operator(is_subtraction || term.is_negative ? "-" : "+") + term.text;
    result.precedence = Precedence::Sum;
    return result;
  }

  [[nodiscard]] Fragment format_product(Fragment left, std::string_view token, const Fragment& right) const {
    if (token == "/" && !is_single_line()) {
      return {.text = notation_.format_fraction(format_with_sign(left), format_with_sign(right)),
              .precedence = Precedence::Fraction,
              .starts_with_number = true};
    }
    const bool needs_parentheses =
        left.precedence < Precedence::Product ||
        (left.ends_in_reduction && !(token == "*" && left.ends_in_product && right.ends_in_product));
    Fragment result = parenthesise_if(needs_parentheses, std::move(left));
    const Precedence min_precedence = token == "*" ? Precedence::Product : Precedence::Fraction;
    const Fragment factor = parenthesise_if(right.is_negative || right.precedence < min_precedence, right);
    const bool is_implicit =
        token == "*" && !notation_.implicit_product_separator.empty() && !factor.starts_with_number;
    result.text +=
        (is_implicit ? std::string(notation_.implicit_product_separator) : format_operator(token)) + factor.text;
    result.precedence = Precedence::Product;
    result.ends_in_reduction = factor.ends_in_reduction;
    result.ends_in_product = factor.ends_in_product;
    return result;
  }

  [[nodiscard]] Fragment format_power(std::span<const Formula> parts) const {
    Fragment base = format_fragment(parts.front());
    if (parts.size() == 1) return base;
    base = parenthesise_if(base.is_negative || base.precedence < Precedence::Atom, base);
    const Fragment exponent = format_power(parts.subspan(1));
    const bool needs_parentheses = is_single_line() && (exponent.is_negative || exponent.precedence < Precedence::Atom);
    return {.text = apply_format(notation_.power_format, base.text,
                                 format_with_sign(parenthesise_if(needs_parentheses, exponent))),
            .precedence = Precedence::Power,
            .starts_with_number = base.starts_with_number};
  }

  // A single-line notation needs brackets where a two-dimensional one uses position.
  [[nodiscard]] bool is_single_line() const { return notation_.format_fraction == nullptr; }

  const Notation& notation_;
};

}  // namespace

std::string format_formula(const Formula& formula, const Notation& notation) {
  return FormulaFormatter(notation).format_complete(formula);
}

}  // namespace conjux
