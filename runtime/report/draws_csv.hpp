// Draws as one CSV file: .chain, .iteration, .draw, then one column per scalar.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/report/outputs.hpp"
#include "runtime/types/draws.hpp"

namespace conjux {

class ThreadPool;

// Writes the header on construction, and rows as they are appended.
class CsvWriter {
 public:
  // `iteration_count` is the final length of every chain, and determines the .draw numbers.
  CsvWriter(OutputFile& file, std::span<const DrawColumn> columns, std::size_t iteration_count,
            std::size_t thread_count = 1);

  // Appends complete rows, row-major, to the chain with 1-based number `chain`. Not thread-safe.
  void append_rows(std::size_t chain, std::span<const double> rows);

 private:
  OutputFile& file_;
  std::size_t column_count_;
  std::size_t iteration_count_;
  std::map<std::size_t, std::size_t> written_row_counts_;  // by chain
  std::vector<std::string> buffers_;                       // one per thread
  std::shared_ptr<ThreadPool> thread_pool_;
};

}  // namespace conjux
