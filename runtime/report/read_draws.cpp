// Merges files of draws, and rejects incompatible files.
#include "runtime/report/read_draws.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "lang/error.hpp"
#include "runtime/data/read.hpp"
#include "runtime/data/text.hpp"

namespace conjux {
namespace {

// The label columns may be at any position: R's posterior package writes them last.
bool is_label_column(const std::string& header) {
  return data::equals_ignoring_case(header, ".chain") || data::equals_ignoring_case(header, ".iteration") ||
         data::equals_ignoring_case(header, ".draw");
}

struct ChainRows {
  std::string file_name;
  std::size_t file_number = 0;
  std::vector<double> rows;
};

class DrawMerger {
 public:
  void add_file(const Source& source) {
    const DataFile label_data = parse_data(source, std::vector<std::string>{".chain", ".iteration"});
    std::vector<std::string> names = label_data.names;
    std::erase_if(names, is_label_column);
    if (label_data.arrays.size() != 2 || names.empty()) {
      throw Error(fmt::format("'{}' is not a file of draws", source.name),
                  "Give files written by --output, whose columns are .chain, .iteration, .draw and the variables.");
    }
    if (file_count_++ == 0) column_names_ = names;
    if (!std::ranges::is_permutation(names, column_names_)) {
      throw Error(fmt::format("'{}' and '{}' have different columns", chains_.begin()->second.file_name, source.name),
                  "Run every chain with the same model, data and --monitor.");
    }
    const auto get_numeric_column = [&](const DataSet& arrays, const std::string& name) -> std::span<const double> {
      const DataArray& array = arrays.at(name);
      if (array.levels.empty()) return array.values;
      throw Error(fmt::format("{}: column '{}' contains text", source.name, name),
                  "Remove the column: draws must be numeric.");
    };
    const DataSet arrays = parse_data(source, column_names_).arrays;
    std::vector<std::span<const double>> columns;
    for (const std::string& name : column_names_) columns.push_back(get_numeric_column(arrays, name));
    const std::span<const double> chains = get_numeric_column(label_data.arrays, ".chain");
    const std::span<const double> iterations = get_numeric_column(label_data.arrays, ".iteration");
    for (std::size_t row = 0; row < chains.size(); ++row) {
      std::vector<double>& rows = get_chain_rows(source.name, row, chains[row], iterations[row]);
      for (const auto& column : columns) rows.push_back(column[row]);
    }
  }

  Draws build_draws() && {
    Draws draws;
    const std::size_t column_count = column_names_.size();
    for (auto& [chain_number, chain] : chains_) {
      if (!draws.chains.empty() && chain.rows.size() != draws.chains[0].size()) {
        throw Error(fmt::format("chain {} in '{}' has {} draws, but chain {} has {}", chain_number, chain.file_name,
                                chain.rows.size() / column_count, chains_.begin()->first,
                                draws.chains[0].size() / column_count),
                    "Run every chain with the same --draws.");
      }
      draws.chains.push_back(std::move(chain.rows));
    }
    for (const std::string& name : column_names_) {
      draws.columns.push_back({name, name.substr(0, name.find('[')), true, true});
    }
    for (const std::vector<double>& chain : draws.chains) {
      for (std::size_t offset = 0; offset < chain.size(); ++offset) {
        DrawColumn& column = draws.columns[offset % column_count];
        column.discrete = column.discrete && chain[offset] == std::floor(chain[offset]);
        column.constant = column.constant && chain[offset] == draws.chains[0][offset % column_count];
      }
    }
    return draws;
  }

 private:
  // Returns the draws read so far for `chain_number`, after checking that `iteration` is the next one.
  std::vector<double>& get_chain_rows(const std::string& file_name, std::size_t row, double chain_number,
                                      double iteration) {
    if (chain_number != std::floor(chain_number))
      throw Error(fmt::format("{}: row {} has no chain number", file_name, row + 1));
    ChainRows& chain = chains_[chain_number];
    if (chain.rows.empty()) chain = {file_name, file_count_, {}};
    if (chain.file_number != file_count_) {
      throw Error(fmt::format("chain {} is in both '{}' and '{}'", chain_number, chain.file_name, file_name),
                  "Give each run its own chain number, and each file once.");
    }
    const std::size_t expected_iteration = chain.rows.size() / column_names_.size() + 1;
    if (iteration != static_cast<double>(expected_iteration)) {
      throw Error(fmt::format("{}: row {} should be iteration {} of chain {}", file_name, row + 1, expected_iteration,
                              chain_number),
                  "The diagnostics need every draw, in order.");
    }
    return chain.rows;
  }

  std::vector<std::string> column_names_;
  std::map<double, ChainRows> chains_;
  std::size_t file_count_ = 0;
};

}  // namespace

Draws read_draws(std::span<const std::filesystem::path> paths) {
  if (paths.empty()) throw Error("no file of draws was given");
  DrawMerger merger;
  for (const std::filesystem::path& path : paths) merger.add_file(read_source(path));
  return std::move(merger).build_draws();
}

}  // namespace conjux
