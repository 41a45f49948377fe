// Appends new rows to a model's data, for prediction.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "runtime/model/model.hpp"

namespace conjux {

struct ExtendedData {
  // The model's program, except that a summary such as mean(x) reads only the original rows.
  std::shared_ptr<const syntax::Program> program;
  DataSet arrays;
  std::size_t first_new_row = 0;
  std::vector<std::string> responses;  // missing in the new rows
  std::vector<std::string> notes;
};

// `model` was bound to `data`. Throws Error.
ExtendedData append_rows(const Model& model, const DataSet& data, const DataSet& rows);

}  // namespace conjux
