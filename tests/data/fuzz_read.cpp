// A libFuzzer target: in every format, any input yields well-formed arrays or an Error.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "lang/error.hpp"
#include "runtime/data/read.hpp"

namespace {

void require_well_formed(const conjux::DataArray& array) {
  std::size_t size = 1;
  for (const std::size_t extent : array.shape) size *= extent;
  const auto is_invalid_code = [&](double code) { return code < 1 || code > static_cast<double>(array.levels.size()); };
  if (size != array.values.size() || (!array.levels.empty() && std::ranges::any_of(array.values, is_invalid_code)))
    std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  static const std::vector<std::string> requested_names{"x", "y", "g", "Y", "n"};
  const std::string text(bytes, bytes + size);
  for (const char* name : {"data.csv", "data.json", "data.R", "data.txt"}) {
    try {
      const conjux::DataFile file = conjux::parse_data({name, text}, requested_names);
      for (const auto& entry : file.arrays) require_well_formed(entry.second);
    } catch (const conjux::Error&) {
      continue;
    }
  }
  try {
    require_well_formed(conjux::parse_set_option(text).second);
  } catch (const conjux::Error&) {
    return 0;
  }
  return 0;
}
