// Factor data on the left side of `~`.
#pragma once

#include <string>
#include <vector>

#include "runtime/model/model.hpp"
#include "runtime/types/data.hpp"

namespace conjux {

// For each observed factor, a note of the codes assigned to its labels. Throws Error unless its distribution is
// categorical, because any other would treat those codes as measurements.
std::vector<std::string> make_category_notes(const Model& model, const DataSet& data);

}  // namespace conjux
