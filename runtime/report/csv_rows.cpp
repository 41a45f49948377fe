// Fast CSV formatting of numeric rows.
#include "runtime/report/csv_rows.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <vector>

#include "runtime/report/numbers.hpp"

namespace conjux {
namespace {

constexpr std::size_t kMaxFieldWidth = 25;  // -1.2345678901234567e-308 and a comma

// Copies through a temporary, because the source and destination overlap when rows are short.
void copy_field(char* destination, const char* source) {
  std::array<char, kMaxFieldWidth - 1> field{};
  std::memcpy(field.data(), source, field.size());
  std::memcpy(destination, field.data(), field.size());
}

}  // namespace

std::size_t compute_rows_per_block(std::size_t column_count) {
  return std::max<std::size_t>(16'384 / (column_count + 1), 8);
}

std::string_view format_rows(std::string& buffer, std::span<const double> rows, std::size_t column_count,
                             std::optional<RowLabel> first_label) {
  const std::size_t row_count = rows.size() / column_count;
  buffer.resize(std::max(buffer.size(), row_count * (column_count + 3) * kMaxFieldWidth + kNumberBufferSize));
  std::vector<std::string_view> previous_fields(column_count);
  char* out = buffer.data();
  for (std::size_t row = 0; row < row_count; ++row) {
    if (first_label) {
      for (const std::size_t number : {first_label->chain, first_label->iteration + row, first_label->draw + row}) {
        out = std::to_chars(out, out + kMaxFieldWidth, number).ptr;
        *out++ = ',';
      }
    }
    for (std::size_t column = 0, offset = row * column_count; column < column_count; ++column, ++offset) {
      std::string_view& text = previous_fields[column];
      if (row > 0 && rows[offset] == rows[offset - column_count]) {  // a rejected proposal repeats its row
        copy_field(out, text.data());
      } else {
        text = {out, write_exact(out, rows[offset])};
      }
      out += text.size();
      *out++ = ',';
    }
    out[-1] = '\n';
  }
  return {buffer.data(), out};
}

}  // namespace conjux
