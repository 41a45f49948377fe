// The three notations: terminal text, LaTeX and MathML.
#include "runtime/report/formula_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "runtime/data/text.hpp"
#include "runtime/platform/unicode.hpp"
#include "runtime/report/layout.hpp"
#include "runtime/report/notation.hpp"

namespace conjux {
namespace {

using Escape = std::pair<std::string_view, std::string>;

std::string apply_escapes(std::string_view raw, std::span<const Escape> escapes) {
  const std::string sanitised = replace_control_characters(raw);
  std::string result;
  for (std::string_view text = sanitised; !text.empty();) {
    const auto match =
        std::ranges::find_if(escapes, [&](const Escape& escape) { return text.starts_with(escape.first); });
    result += match != escapes.end() ? match->second : text.substr(0, 1);
    text.remove_prefix(match != escapes.end() ? match->first.size() : 1);
  }
  return result;
}

std::vector<Escape> make_latex_escapes() {
  std::vector<Escape> escapes{{"\\", "\\textbackslash{}"}, {"^", "\\^{}"}, {"--", "-{}-{}"}};
  for (const std::string_view special_character : {"#", "$", "%", "&", "_", "{", "}"})
    escapes.emplace_back(special_character, fmt::format("\\{}", special_character));
  // pdfLaTeX's text fonts lack these.
  const std::initializer_list<std::pair<std::string_view, std::string_view>> symbols{
      {"~", "\\sim"},      {"<", "<"},        {">", ">"},
      {"|", "|"},          {"∝", "\\propto"}, {"≈", "\\approx"},
      {"≤", "\\le"},       {"≥", "\\ge"},     {"≠", "\\ne"},
      {"−", "-"},          {"∞", "\\infty"},  {"µ", "\\mu"},
      {"∂", "\\partial"},  {"²", "{}^2"},     {"…", "\\ldots"},
      {"ϑ", "\\vartheta"}, {"ϕ", "\\varphi"}, {"ϵ", "\\varepsilon"},
      {"ℓ", "\\ell"}};
  for (const auto& [symbol, command] : symbols)
    escapes.emplace_back(symbol, fmt::format("\\ensuremath{{{}}}", command));
  for (const auto& [name, letter] : kGreekLetters)
    escapes.emplace_back(letter, fmt::format("\\ensuremath{{\\{}}}", name));
  return escapes;
}

std::string format_latex_name(std::string_view name) {
  if (name.size() == 1 && data::is_letter(name[0])) return std::string(name);
  return fmt::format("\\textit{{{}}}", escape_latex(name));
}

std::string format_latex_function(std::string_view name) {
  for (const std::string_view builtin : {"log", "exp", "max", "min", "sin", "cos", "tan", "det", "Phi"}) {
    if (name == builtin) return fmt::format("\\{}", name);
  }
  return fmt::format("\\operatorname{{\\text{{{}}}}}", escape_latex(name));
}

// The approximate rendered width of `source`, in characters. A command counts as one.
std::size_t estimate_latex_width(std::string_view source) {
  std::size_t width = 0;
  bool in_command = false;
  for (const char c : source) {
    if (in_command && data::is_letter(c)) continue;
    in_command = c == '\\';
    if (std::string_view("{}^_ ").find(c) == std::string_view::npos) ++width;
  }
  return width;
}

// TeX cannot break a line between \left and \right, or in a fraction, so wider contents get fixed-size delimiters.
constexpr std::size_t kMaxUnbrokenWidth = 55;

std::string format_latex_brackets(char open, std::string_view content, char close) {
  if (estimate_latex_width(content) <= kMaxUnbrokenWidth)
    return fmt::format("\\left{}{}\\right{}", open, content, close);
  return fmt::format("\\Bigl{}{}\\Bigr{}", open, content, close);
}

std::string format_latex_fraction(std::string_view numerator, std::string_view denominator) {
  if (std::max(estimate_latex_width(numerator), estimate_latex_width(denominator)) <= 3 * kMaxUnbrokenWidth / 2)
    return fmt::format("\\frac{{{}}}{{{}}}", numerator, denominator);
  return fmt::format("{} \\Big/ \\, {}", format_latex_brackets('(', numerator, ')'),
                     format_latex_brackets('(', denominator, ')'));
}

// pdfLaTeX fails on a character that it has no font for, so each such character is declared to print its code point.
std::string format_latex_declarations(std::string_view text) {
  constexpr std::u32string_view kMissingLatin = U"ĦħĸĿŀŉŦŧſ";
  std::set<std::uint32_t> missing;
  for (const char32_t character : platform::decode_utf8(text)) {
    const bool is_latin = character < 0x80 || (character >= 0xA0 && character < 0x180);
    if (!is_latin || kMissingLatin.find(character) != std::u32string_view::npos) missing.insert(character);
  }
  std::string lines;
  for (const std::uint32_t code : missing)
    lines += fmt::format("\\DeclareUnicodeCharacter{{{0:04X}}}{{\\textup{{\\tiny[U+{0:04X}]}}}}\n", code);
  return lines.empty() ? "" : "\\ifdefined\\DeclareUnicodeCharacter\n" + lines + "\\fi\n";
}

// MathML strips leading and trailing spaces from a token, so use no-break spaces.
std::string format_mathml_text(std::string_view plain_text) {
  std::string text;
  for (const char c : escape_html(plain_text)) text += c == ' ' ? "\u00A0" : std::string(1, c);
  return fmt::format("<mtext>{}</mtext>", text);
}

constexpr Notation kText{
    .format_operator = [](const Operator& op) { return std::string(op.text); },
    .format_greek = nullptr,
    .format_name = replace_control_characters,
    .format_text = replace_control_characters,
    .format_function = replace_control_characters,
    .format_brackets = [](char open, std::string_view content,
                          char close) { return open + std::string(content) + close; },
    .number_format = "{}",
    .infinity = "∞",
    .negation_format = "-{}",
    .subscript_format = "{}[{}]",
    .index_separator = ",",
    .power_format = "{}^{}",
    .root_format = "√({})",
    .sum_symbol = "Σ",
    .product_symbol = "Π",
    .integral_symbol = "∫",
    .range_format = "{}_{}",
    .reduction_format = "{} {}",
};

constexpr Notation kLatex{
    .format_operator = [](const Operator& op) { return std::string(op.latex); },
    .format_greek = [](const GreekLetter& greek) { return fmt::format("\\{}", greek.name); },
    .format_name = format_latex_name,
    .format_text = [](std::string_view plain_text) { return fmt::format("\\text{{{}}}", escape_latex(plain_text)); },
    .format_function = format_latex_function,
    .format_brackets = format_latex_brackets,
    .format_fraction = format_latex_fraction,
    .number_format = "{}",
    .scientific_format = "{} \\times 10^{{{}}}",
    .infinity = "\\infty",
    .negation_format = "-{}",
    .implicit_product_separator = " \\, ",
    .subscript_format = "{}_{{{}}}",
    .index_separator = ",",
    .power_format = "{}^{{{}}}",
    .root_format = "\\sqrt{{{}}}",
    .sum_symbol = "\\sum",
    .product_symbol = "\\prod",
    .integral_symbol = "\\int",
    .range_format = "{}_{{{}}}",
    .reduction_format = "{} {}",
};

constexpr Notation kMathMl{
    .format_operator = [](const Operator& op) { return fmt::format("<mo>{}</mo>", escape_html(op.unicode)); },
    .format_greek = [](const GreekLetter& greek) { return fmt::format("<mi>{}</mi>", greek.letter); },
    .format_name = [](std::string_view name) { return fmt::format("<mi>{}</mi>", escape_html(name)); },
    .format_text = format_mathml_text,
    .format_function =
        [](std::string_view name) { return fmt::format("<mi mathvariant=\"normal\">{}</mi>", escape_html(name)); },
    .format_brackets =
        [](char open, std::string_view content, char close) {
          return fmt::format("<mrow><mo>{}</mo><mrow>{}</mrow><mo>{}</mo></mrow>", open, content, close);
        },
    .format_fraction =
        [](std::string_view numerator, std::string_view denominator) {
          return fmt::format("<mfrac><mrow>{}</mrow><mrow>{}</mrow></mfrac>", numerator, denominator);
        },
    .number_format = "<mn>{}</mn>",
    .scientific_format = "<mn>{}</mn><mo>×</mo><msup><mn>10</mn><mn>{}</mn></msup>",
    .infinity = "<mi>∞</mi>",
    .negation_format = "<mrow><mo>−</mo>{}</mrow>",
    .implicit_product_separator = "<mspace width=\"0.17em\"/>",
    .subscript_format = "<msub>{}<mrow>{}</mrow></msub>",
    .index_separator = "<mo>,</mo>",
    .power_format = "<msup><mrow>{}</mrow><mrow>{}</mrow></msup>",
    .root_format = "<msqrt>{}</msqrt>",
    .sum_symbol = "<mo>∑</mo>",
    .product_symbol = "<mo>∏</mo>",
    .integral_symbol = "<mo>∫</mo>",
    .range_format = "<munder>{}<mrow>{}</mrow></munder>",
    .reduction_format = "{}{}",
};

}  // namespace

std::string to_text(const Formula& formula) { return format_formula(formula, kText); }

std::string to_latex(const Formula& formula) { return format_formula(formula, kLatex); }

std::string to_mathml(const Formula& formula) {
  return fmt::format("<math display=\"block\"><mrow>{}</mrow></math>", format_formula(formula, kMathMl));
}

std::string escape_latex(std::string_view text) {
  static const std::vector<Escape> escapes = make_latex_escapes();
  return apply_escapes(text, escapes);
}

std::string make_latex_document(std::string_view body) {
  // A step is inline mathematics in display style, because a displayed equation is never broken across lines.
  return R"(\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage{amsmath}
\usepackage[margin=2cm]{geometry}
\setlength{\parindent}{0pt}
% A long line may also break between factors and after commas.
\newcommand{\breakable}{\def\,{\penalty600\mskip\thinmuskip}\def\;{\penalty500\mskip\thickmuskip}}
\newcommand{\step}[1]{\begin{quote}\raggedright\lineskip=1ex\breakable$\displaystyle #1$\end{quote}}
)" + format_latex_declarations(body) +
         fmt::format("\\begin{{document}}\n{}\\end{{document}}\n", body);
}

std::string escape_html(std::string_view text) {
  static const std::vector<Escape> escapes{
      {"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}};
  return apply_escapes(text, escapes);
}

}  // namespace conjux
