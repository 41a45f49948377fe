// Rewriting a program so that new rows of data do not change a summary such as mean(x).
#pragma once

#include <cstddef>
#include <memory>
#include <set>
#include <string>

#include "runtime/model/model.hpp"

namespace conjux {

// The model's program, in which each summary reads only the first `row_count` rows. `row_count_names` are the scalars
// that hold the number of rows, and `index_names` the arrays that index others.
std::shared_ptr<const syntax::Program> restrict_summaries_to_fitted_rows(const Model& model, std::size_t row_count,
                                                                         const std::set<std::string>& row_count_names,
                                                                         const std::set<std::string>& index_names);

}  // namespace conjux
