// The inference method that a caller requests.
#pragma once

#include <cstdint>

namespace conjux {

enum class Approach : std::uint8_t { Auto, Exact, Gibbs, Laplace, Moments, Nuts };

}  // namespace conjux
