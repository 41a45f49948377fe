// The column-major order of array elements, which R, JAGS and Stan use.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/types/draws.hpp"

namespace conjux {

struct OrderedElement {
  std::size_t column = 0;            // into the columns of the draws
  std::vector<std::size_t> indices;  // from 1; labels are numbered in order of appearance
};

// Variables stay in order of first appearance.
std::vector<OrderedElement> order_column_major(std::span<const DrawColumn> columns);

}  // namespace conjux
