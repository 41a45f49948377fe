// A missing element that a latent index can select reads as a NaN whose payload identifies the element. The payload
// survives in constants, and distinguishes them from the NaN that marks an impossible state.
#pragma once

#include <bit>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace conjux {

struct MissingElement {
  std::size_t variable = 0;  // index in Model::variables
  std::size_t element = 0;

  static constexpr int kElementBits = 26;  // enough for kMaxElements
  static constexpr std::uint64_t kPrefix = 0x7FFC'0000'0000'0000;

  auto operator<=>(const MissingElement&) const = default;
};

inline double encode_missing_element(const MissingElement& missing) {
  return std::bit_cast<double>(MissingElement::kPrefix | missing.variable << MissingElement::kElementBits |
                               missing.element);
}

inline std::optional<MissingElement> decode_missing_element(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  if (bits >> 50 != MissingElement::kPrefix >> 50) return std::nullopt;
  const std::uint64_t payload = bits - MissingElement::kPrefix;
  return MissingElement{payload >> MissingElement::kElementBits, payload % (1U << MissingElement::kElementBits)};
}

}  // namespace conjux
