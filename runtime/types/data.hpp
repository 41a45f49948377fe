// Named arrays of data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace conjux {

using Shape = std::vector<std::size_t>;  // empty for a scalar

// The layout of the arrays in a list(...) file: WinBUGS is row-major, and R is column-major.
enum class ArrayOrder : std::uint8_t { Unknown, RowMajor, ColumnMajor };

struct DataArray {
  Shape shape;
  std::vector<double> values;       // row-major; NaN is missing
  std::vector<std::string> levels;  // a factor's labels; its values are then 1-based codes
  std::string origin;               // the file or option that supplied it, for messages
};

using DataSet = std::map<std::string, DataArray, std::less<>>;

}  // namespace conjux
