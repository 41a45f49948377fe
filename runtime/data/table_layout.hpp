// Detects the separator and the header of a table.
#pragma once

#include <string_view>

#include "runtime/data/read_context.hpp"
#include "runtime/data/record_reader.hpp"

namespace conjux::data {

struct TableLayout {
  char separator = ',';
  Record header;
  bool has_row_names = false;  // each row starts with a field that has no header
  std::string_view body;
};

TableLayout detect_layout(ReadContext& context, std::string_view text);

// Throws Error if `reader` stopped at an unclosed quote.
void require_closed_quotes(const ReadContext& context, const RecordReader& reader);

}  // namespace conjux::data
