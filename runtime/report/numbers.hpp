// Number formatting: round-trip exact for files, rounded for display.
#pragma once

#include <cstddef>
#include <string>

namespace conjux {

inline constexpr std::size_t kNumberBufferSize = 64;

// Writes the shortest text that round-trips to `value`, and returns its end. May overwrite `kNumberBufferSize` bytes.
char* write_exact(char* out, double value);
std::string format_exact(double value);

// About `digits` significant digits, without trailing zeros. A large number keeps a few decimals, so that 1e9 + 0.5
// is not shown as 1e9. NaN is a dash.
std::string format_rounded(double value, int digits = 4);

// Rounds to the position of the third significant digit of `scale`, so all summaries of a quantity round alike.
std::string format_at_scale(double value, double scale);

// With `decimals` decimal places; "-" for NaN.
std::string format_fixed(double value, int decimals);

}  // namespace conjux
