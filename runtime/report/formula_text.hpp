// Formulas as terminal text, LaTeX and MathML.
#pragma once

#include <string>
#include <string_view>

#include "runtime/types/formula.hpp"

namespace conjux {

std::string to_text(const Formula& formula);
std::string to_latex(const Formula& formula);   // for math mode; needs amsmath
std::string to_mathml(const Formula& formula);  // a complete <math> element

// For pdfLaTeX. `body` may typeset a formula with \step{...}.
std::string make_latex_document(std::string_view body);

// Escape `text` for LaTeX text mode, or for HTML and XML content and attributes.
std::string escape_latex(std::string_view text);
std::string escape_html(std::string_view text);

}  // namespace conjux
