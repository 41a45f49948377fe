// Draws as CODA files.
#include "runtime/report/coda.hpp"

#include <fmt/format.h>

#include <charconv>

#include "runtime/report/element_order.hpp"
#include "runtime/report/numbers.hpp"

namespace conjux {
namespace {

// coda reads the index with read.table.
std::string quote_index_name(const std::string& name) {
  if (name.find_first_of(" \t\r\n#'\"") == std::string::npos) return name;
  std::string text = "\"";
  for (const char c : name) text += c == '"' ? '\'' : c == '\r' || c == '\n' ? ' ' : c;
  return text + '"';
}

void write_chain(OutputFile& file, std::span<const double> rows, std::span<const OrderedElement> elements,
                 std::size_t first_iteration, std::size_t thin) {
  constexpr std::size_t kBlockBytes = 1U << 18U;
  std::string buffer(kBlockBytes + 2 * kNumberBufferSize, '\0');
  char* out = buffer.data();
  for (const OrderedElement& element : elements) {
    for (std::size_t offset = element.column, iteration = first_iteration; offset < rows.size();
         offset += elements.size(), iteration += thin) {
      out = std::to_chars(out, out + kNumberBufferSize, iteration).ptr;
      *out++ = ' ';
      out = write_exact(out, rows[offset]);
      *out++ = '\n';
      if (out < buffer.data() + kBlockBytes) continue;
      file.write({buffer.data(), out});
      out = buffer.data();
    }
  }
  file.write({buffer.data(), out});
}

}  // namespace

CodaFiles::CodaFiles(Outputs& outputs, const std::string& stem, std::size_t chain_count)
    : index_file_(outputs.open(stem + "index.txt")) {
  for (std::size_t chain = 1; chain <= chain_count; ++chain)
    chain_files_.push_back(&outputs.open(fmt::format("{}chain{}.txt", stem, chain)));
}

void CodaFiles::append_draws(const Draws& draws, std::size_t first_iteration, std::size_t thin) {
  std::string index;
  const std::vector<OrderedElement> elements = order_column_major(draws.columns);
  for (const OrderedElement& element : elements) {
    index += fmt::format("{} {} {}\n", quote_index_name(draws.columns[element.column].name), line_count_ + 1,
                         line_count_ + draws.get_iteration_count());
    line_count_ += draws.get_iteration_count();
  }
  index_file_.write(index);
  for (std::size_t chain = 0; chain < chain_files_.size(); ++chain) {
    write_chain(*chain_files_[chain], draws.chains.at(chain), elements, first_iteration, thin);
  }
}

}  // namespace conjux
