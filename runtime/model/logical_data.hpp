// Data files supply TRUE and FALSE as 1 and 0, so an index made of them is recognised by its values and its length.
#pragma once

#include <cstddef>

#include "runtime/model/interpreter.hpp"

namespace conjux {

// Whether `index`, the value of `e`, is a mask for a dimension of `extent` elements; 0 is an unknown extent. Throws
// Error if it could as well repeat element 1. `environment` may be null.
bool is_logical_data_index(const Value& index, const syntax::Expression& e, std::size_t extent, const Scope& scope,
                           Environment* environment);

}  // namespace conjux
