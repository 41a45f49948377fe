// Draws as one CSV file.
#include "runtime/report/draws_csv.hpp"

#include <algorithm>

#include "runtime/math/thread_pool.hpp"
#include "runtime/report/csv_rows.hpp"

namespace conjux {
namespace {

std::string quote_header(std::string_view name) {
  // A spreadsheet would evaluate a field that starts like a formula.
  std::string text = name.find_first_of("=+-@") == 0 ? "'" : "";
  for (const char c : name) text.append(c == '"' ? 2 : 1, c);
  return name.find_first_of(",;\"\t\r\n") == std::string_view::npos ? text : '"' + text + '"';
}

}  // namespace

CsvWriter::CsvWriter(OutputFile& file, std::span<const DrawColumn> columns, std::size_t iteration_count,
                     std::size_t thread_count)
    : file_(file),
      column_count_(columns.size()),
      iteration_count_(iteration_count),
      buffers_(std::max<std::size_t>(thread_count, 1)),
      thread_pool_(std::make_shared<ThreadPool>(thread_count)) {
  std::string header = ".chain,.iteration,.draw,";
  for (const DrawColumn& column : columns) header += quote_header(column.name) + ',';
  header.back() = '\n';
  file_.write(header);
}

void CsvWriter::append_rows(std::size_t chain, std::span<const double> rows) {
  std::size_t& written_row_count = written_row_counts_[chain];
  const std::size_t block_row_count = compute_rows_per_block(column_count_);
  const std::size_t block_size = block_row_count * column_count_;
  std::vector<std::string_view> texts;
  while (!rows.empty()) {
    const auto batch = rows.first(std::min(buffers_.size() * block_size, rows.size()));
    texts.resize((batch.size() + block_size - 1) / block_size);
    thread_pool_->parallel_for(texts.size(), [&](std::size_t k, std::size_t /*thread_index*/) {
      const auto remaining = batch.subspan(k * block_size);
      const std::size_t iteration = written_row_count + k * block_row_count + 1;
      texts[k] = format_rows(buffers_[k], remaining.first(std::min(block_size, remaining.size())), column_count_,
                             RowLabel{chain, iteration, (chain - 1) * iteration_count_ + iteration});
    });
    for (const std::string_view text : texts) file_.write(text);
    rows = rows.subspan(batch.size());
    written_row_count += batch.size() / column_count_;
  }
}

}  // namespace conjux
