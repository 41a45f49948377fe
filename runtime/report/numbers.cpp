// Number formatting: round-trip exact for files, rounded for display.
#include "runtime/report/numbers.hpp"

#include <dragonbox/dragonbox.h>
#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace conjux {
namespace {

int compute_decimal_exponent(double value) { return static_cast<int>(std::floor(std::log10(std::abs(value)))); }

// The eight ASCII digits of `number` < 1e8, the leading digit in the lowest byte. Divides all lanes at once (SWAR).
std::uint64_t encode_eight_digits(std::uint64_t number) {
  const std::uint64_t four_digit_lanes = (number / 10'000) | ((number % 10'000) << 32U);
  const std::uint64_t hundreds = ((four_digit_lanes * 10'486) >> 20U) & 0x0000'007F'0000'007FU;
  const std::uint64_t two_digit_lanes = hundreds | ((four_digit_lanes - 100 * hundreds) << 16U);
  const std::uint64_t tens = ((two_digit_lanes * 103) >> 10U) & 0x000F'000F'000F'000FU;
  return tens | ((two_digit_lanes - 10 * tens) << 8U) | 0x3030'3030'3030'3030U;
}

// Writes Dragonbox's shortest digits with fixed-size copies. fmt's general formatting makes whole runs of small models
// that write their draws 3 to 15% slower. Returns null if `magnitude` needs an exponent or has no fractional part.
char* write_fraction(char* out, double magnitude) {
  constexpr std::uint64_t kEightDigits = 100'000'000;
  constexpr int kMaxDigits = 17;
  static constexpr auto kPowersOfTen = [] {
    std::array<std::uint64_t, kMaxDigits + 2> powers{1};
    for (std::size_t k = 1; k < powers.size(); ++k) powers[k] = 10 * powers[k - 1];
    return powers;
  }();
  const auto [significand, exponent] = jkj::dragonbox::to_decimal(magnitude, jkj::dragonbox::policy::sign::ignore);
  const int min_digit_count = static_cast<int>(std::bit_width(significand)) * 1233 / 4096;  // times log10(2)
  const int digit_count = min_digit_count + (significand >= kPowersOfTen[min_digit_count] ? 1 : 0);
  const int point_position = digit_count + exponent;
  if (exponent >= 0 || point_position < -3) return nullptr;

  std::array<char, 48> padded{};
  const std::array<std::uint64_t, 2> digit_blocks{encode_eight_digits(significand / kEightDigits % kEightDigits),
                                                  encode_eight_digits(significand % kEightDigits)};
  padded[0] = static_cast<char>('0' + significand / (kEightDigits * kEightDigits));
  std::memcpy(&padded[1], digit_blocks.data(), sizeof digit_blocks);
  const char* const digits = padded.data() + kMaxDigits - digit_count;
  if (point_position <= 0) {
    std::ranges::copy(std::string_view("0.000"), out);
    std::memcpy(out + 2 - point_position, digits, kMaxDigits);
    return out + 2 - point_position + digit_count;
  }
  std::memcpy(out, digits, kMaxDigits - 1);
  out[point_position] = '.';
  std::memcpy(out + point_position + 1, digits + point_position, kMaxDigits - 1);
  return out + digit_count + 1;
}

}  // namespace

char* write_exact(char* out, double value) {
  const double magnitude = std::abs(value);
  if (std::isnan(value)) return std::ranges::copy(std::string_view("NaN"), out).out;
  *out = '-';
  out += value < 0 ? 1 : 0;
  if (magnitude < 1e9 && magnitude == static_cast<std::int32_t>(magnitude)) {
    return std::to_chars(out, out + kNumberBufferSize - 1, static_cast<std::uint32_t>(magnitude)).ptr;
  }
  if (std::isinf(magnitude)) return std::ranges::copy(std::string_view("Inf"), out).out;
  char* const end = std::endian::native == std::endian::little ? write_fraction(out, magnitude) : nullptr;
  return end != nullptr ? end : fmt::format_to(out, FMT_COMPILE("{}"), magnitude);
}

std::string format_exact(double value) {
  std::array<char, kNumberBufferSize> text{};
  return {text.data(), write_exact(text.data(), value)};
}

std::string format_rounded(double value, int digits) {
  if (std::isnan(value)) return "-";
  if (value == 0) return "0";
  const int exponent = std::isinf(value) ? 0 : compute_decimal_exponent(value);
  if (exponent < 12) digits = std::max(digits, std::min(exponent + digits - 1, 15));
  return fmt::format("{:.{}g}", value, digits);
}

std::string format_at_scale(double value, double scale) {
  if (!std::isfinite(value) || !std::isfinite(scale) || scale <= 0) return format_rounded(value, 6);
  const int decimals = 2 - compute_decimal_exponent(scale);
  if (std::abs(value) < 0.5 * std::pow(10.0, -decimals)) value = 0;  // not -0.00
  const int digits = value == 0 ? 1 : compute_decimal_exponent(value) + decimals + 1;
  if (digits > 16) return format_exact(value);
  if (decimals >= -4 && (decimals <= 7 || std::abs(value) >= 1e-3)) {
    return fmt::format("{:.{}f}", value, std::max(decimals, 0));
  }
  return value == 0 ? "0" : fmt::format("{:.{}e}", value, std::max(digits - 1, 0));
}

std::string format_fixed(double value, int decimals) {
  return std::isfinite(value) ? fmt::format("{:.{}f}", value, decimals) : format_rounded(value);
}

}  // namespace conjux
