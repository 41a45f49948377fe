// Updates whose new values are a single expression of the state and of random draws.
#pragma once

#include <vector>

#include "runtime/mcmc/update.hpp"

namespace conjux {

// Each entry of `values` holds values and their destination elements. `normal_elements` are first filled with standard
// normal draws. If any value is NaN, the state is unchanged and the chain's failure count is incremented.
KernelFactory make_direct_draw_factory(const std::vector<IndexedValues>& values, const IndexList& normal_elements = {});

}  // namespace conjux
