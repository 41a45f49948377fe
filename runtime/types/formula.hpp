// A syntax tree of mathematical notation, which reports render as text, LaTeX or MathML.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace conjux {

struct Formula {
  enum class Kind : std::uint8_t {
    Number,     // `number`
    Name,       // `text`, with `parts` as its indices, if any
    Text,       // `text`, set upright
    Infix,      // parts joined by `text`: + - * / ^ < <= == = ~ | , and ∝
    Negation,   // -parts[0]
    Call,       // text(parts...); `log`, `exp`, `sqrt` and `abs` get their usual notation
    Indicator,  // [parts[0]], 1 where it holds
    Reduction,  // `text` (sum, product, max or min) of parts[0] over parts[1], which may be absent
  };
  Kind kind = Kind::Text;
  std::string text;
  double number = 0;
  std::vector<Formula> parts;

  friend bool operator==(const Formula&, const Formula&) = default;
};

}  // namespace conjux
