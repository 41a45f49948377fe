// WinBUGS's rectangular format: a header such as `age[] Y[,1] Y[,2]`, rows of numbers, and END.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/data/nested_array.hpp"
#include "runtime/data/r_syntax.hpp"
#include "runtime/data/read_context.hpp"
#include "runtime/data/text.hpp"

namespace conjux::data {
namespace {

struct ColumnHeader {
  std::string_view text;
  std::string_view name;
  Shape index;  // 1-based, excluding the row index
  bool is_requested = false;
  std::vector<double> values;
};

ColumnHeader parse_column_header(const ReadContext& context, std::string_view& text) {
  ColumnHeader header{.text = text.substr(0, text.find(']') + 1), .name = text.substr(0, measure_name(text))};
  std::string_view rest = header.text.substr(header.text.find_first_of(",]"));
  while (rest.starts_with(',')) {
    const std::size_t end = rest.find_first_of(",]", 1);
    const double index = parse_number(trim_whitespace(rest.substr(1, end - 1))).value_or(kMissing);
    if (!(index >= 1 && index <= 1e9) || index != std::floor(index) || header.index.size() == kMaxDimensions) {
      context.throw_error(header.text, "this header does not name one column", "Write it as age[], Y[,1] or Z[,1,2].");
    }
    header.index.push_back(static_cast<std::size_t>(index));
    rest.remove_prefix(end);
  }
  header.is_requested = context.find_requested_name(header.name) != nullptr;
  text = skip_comments(text.substr(header.text.size()));
  return header;
}

// A row may span lines but must start on a new one, so that a missing field cannot silently shift later values.
std::string_view parse_rows(const ReadContext& context, std::string_view text, std::vector<ColumnHeader>& headers) {
  std::size_t column = 0;
  std::size_t row = 1;
  std::string_view first_field;
  const auto throw_row_length_error = [&] {
    context.throw_error(first_field,
                        fmt::format("row {} does not have {} fields, as the header does", row, headers.size()),
                        "Write NA for a missing value.");
  };
  while (!text.empty()) {
    const std::string_view field = text.substr(0, text.find_first_of(" \t\r\n#"));
    const std::string_view rest = text.substr(field.size());
    text = skip_comments(rest);
    if (field == "END") break;
    if (column == 0) first_field = field;
    if (ColumnHeader& header = headers[column]; header.is_requested) {
      const std::optional<double> number = parse_number(field);
      if (!number) {
        context.throw_error(field,
                            fmt::format("row {}, column {}: {} is not a number", row, quote_for_message(header.text),
                                        quote_for_message(field)),
                            "Correct it, or write NA if the value is missing.");
      }
      header.values.push_back(*number);
    }
    if (++column < headers.size()) continue;
    if (!text.empty() && std::ranges::none_of(rest.substr(0, rest.size() - text.size()), is_line_end))
      throw_row_length_error();
    column = 0;
    ++row;
  }
  if (column != 0) throw_row_length_error();
  return text;
}

DataArray assemble_array(const ReadContext& context, std::vector<const ColumnHeader*> columns) {
  std::ranges::sort(columns, {}, &ColumnHeader::index);
  const ColumnHeader& last = *columns.back();
  double expected_column_count = 1;
  for (const std::size_t extent : last.index) expected_column_count *= static_cast<double>(extent);
  const auto is_within_bounds = [&](const ColumnHeader* column) {
    return std::ranges::equal(column->index, last.index, std::less_equal());
  };
  if (expected_column_count != static_cast<double>(columns.size()) || !std::ranges::all_of(columns, is_within_bounds) ||
      std::ranges::adjacent_find(columns, {}, &ColumnHeader::index) != columns.end()) {
    context.throw_error(last.text,
                        fmt::format("the columns of {} do not form a complete array", quote_for_message(last.name)),
                        "Give each column once, numbered from 1.");
  }
  DataArray array{.shape = last.index};
  array.shape.insert(array.shape.begin(), last.values.size());
  for (std::size_t row = 0; row < last.values.size(); ++row) {
    for (const ColumnHeader* column : columns) array.values.push_back(column->values[row]);
  }
  return array;
}

}  // namespace

bool starts_with_rectangular_table(std::string_view text) {
  const std::size_t length = measure_name(text);
  if (length == 0 || !text.substr(length).starts_with('[')) return false;
  const std::string_view inside = skip_comments(text.substr(length + 1));
  return (inside.starts_with(']') || inside.starts_with(',')) && inside.find(']') != std::string_view::npos;
}

std::string_view read_rectangular_table(ReadContext& context, std::string_view text) {
  std::vector<ColumnHeader> headers;
  while (starts_with_rectangular_table(text)) headers.push_back(parse_column_header(context, text));
  text = parse_rows(context, text, headers);

  std::map<std::string_view, std::vector<const ColumnHeader*>> columns;
  for (const ColumnHeader& header : headers) columns[header.name].push_back(&header);
  for (const ColumnHeader& header : headers) {
    if (columns[header.name].front() != &header) continue;
    if (const std::string* name = context.register_name(header.name)) {
      context.store_array(*name, assemble_array(context, columns[header.name]));
    }
  }
  return text;
}

}  // namespace conjux::data
