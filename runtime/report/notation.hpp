// The symbols and format strings of one mathematical notation. All notations share the bracketing logic.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/types/formula.hpp"

namespace conjux {

// From lowest to highest.
enum class Precedence : std::uint8_t { Statement, Or, And, Comparison, Sum, Product, Fraction, Power, Atom };

struct Operator {
  std::string_view token;  // in a Formula
  Precedence precedence;
  std::string_view text;
  std::string_view latex;
  std::string_view unicode;
};

struct GreekLetter {
  std::string_view name;
  std::string_view letter;
};

extern const std::array<GreekLetter, 34> kGreekLetters;

// The comment beside a format string lists its arguments.
struct Notation {
  using TextFormatter = std::string (*)(std::string_view);

  std::string (*format_operator)(const Operator&);
  std::string (*format_greek)(const GreekLetter&);  // null to keep names as written in the model
  TextFormatter format_name;
  TextFormatter format_text;
  TextFormatter format_function;
  std::string (*format_brackets)(char open, std::string_view content, char close);
  std::string (*format_fraction)(std::string_view numerator, std::string_view denominator);  // null for a single line
  std::string_view number_format;                                                            // digits
  std::string_view scientific_format;  // mantissa, exponent; empty for 1e-07
  std::string_view infinity;
  std::string_view negation_format;             // operand
  std::string_view implicit_product_separator;  // empty to print the multiplication operator
  std::string_view subscript_format;            // base, indices
  std::string_view index_separator;
  std::string_view power_format;  // base, exponent
  std::string_view root_format;   // content
  std::string_view sum_symbol;
  std::string_view product_symbol;
  std::string_view integral_symbol;
  std::string_view range_format;      // symbol, range
  std::string_view reduction_format;  // symbol with its range, term
};

std::string format_formula(const Formula& formula, const Notation& notation);

}  // namespace conjux
