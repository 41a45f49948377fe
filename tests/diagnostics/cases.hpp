// Types of the test cases whose expected values come from R.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/diagnostics/loo.hpp"
#include "runtime/types/posterior.hpp"

namespace conjux::reference {

enum class Shape : std::uint8_t { Plain, Far, Tied, Binary, Heavy, Infinite, Drifting };

struct DiagnosticsCase {
  Shape shape;
  std::size_t chain_count;
  std::size_t chain_length;
  double autocorrelation;
  SamplingError error;
  double effective_size;
};

struct SmoothingCase {
  std::size_t count;
  double power;
  double efficiency;
  double k;
  double checksum;  // each smoothed log weight times its position
};

}  // namespace conjux::reference
