// Reading data from files and from the command line.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lang/source.hpp"
#include "runtime/types/data.hpp"

namespace conjux {

struct DataFile {
  DataSet arrays;                     // the requested arrays, keyed by requested name
  std::vector<std::string> names;     // every name in the file
  std::vector<std::string> warnings;  // for the user: ambiguous input and its interpretation
};

// Reads a table, JSON, an R dump or WinBUGS data. Only the variables in `requested_names` are validated. Throws Error.
// Text is read as labels in the variables of `factor_names`, even where it looks like numbers or logicals.
DataFile read_data(const std::filesystem::path& path, std::span<const std::string> requested_names,
                   ArrayOrder order = ArrayOrder::Unknown, std::span<const std::string> factor_names = {});

// The same for text in memory, whose name supplies the file extension.
DataFile parse_data(const Source& source, std::span<const std::string> requested_names,
                    ArrayOrder order = ArrayOrder::Unknown, std::span<const std::string> factor_names = {});

// Parses n=16, x=[[1,NA],[3,4]] or g=["a","b"]. Throws Error.
std::pair<std::string, DataArray> parse_set_option(std::string_view text);

}  // namespace conjux
