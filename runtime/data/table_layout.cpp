// Detects the separator and the header of a table, by trying each separator on its first lines.
#include "runtime/data/table_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>

#include "runtime/data/column_types.hpp"
#include "runtime/data/text.hpp"

namespace conjux::data {
namespace {

// In order of preference. A table of one column is read as separated by tabs.
constexpr std::string_view kSeparators = "\t;,| ";
constexpr std::size_t kMaxHeaderRecord = 100;  // records
constexpr std::size_t kMaxSampleRecords = 200;
constexpr std::size_t kMaxSampleFields = 100'000;

struct Sample {
  std::vector<Record> records;
  std::vector<std::string_view> remaining_texts;  // the text after each
};

// The score of a record as the header. Members are compared lexicographically.
struct HeaderScore {
  bool has_requested_name = false;
  bool fits_rows = false;
  bool uses_separator = false;

  auto operator<=>(const HeaderScore&) const = default;
};

bool is_non_empty(const Field& field) { return !field.text.empty(); }

bool is_numeric_field(const Field& field) {
  return std::ranges::any_of(field.text, is_digit) && parse_number(field.text).has_value();
}

Sample read_sample(std::string_view text, char separator) {
  Sample sample;
  RecordReader reader(text, separator);
  Record record;
  for (std::size_t field_count = 0; sample.records.size() < kMaxSampleRecords && reader.read_record(record);) {
    sample.records.push_back(record);
    sample.remaining_texts.push_back(reader.get_remaining_text());
    if ((field_count += record.size()) > kMaxSampleFields && sample.records.size() > 4) break;
  }
  return sample;
}

std::size_t find_modal_width(std::span<const Record> rows) {
  std::map<std::size_t, std::size_t> counts;
  std::size_t modal_width = 0;
  for (const Record& row : rows) {
    if (++counts[row.size()] >= counts[modal_width]) modal_width = row.size();
  }
  return modal_width;
}

bool has_sequential_row_numbers(std::span<const Record> rows) {
  std::size_t number = 0;
  return std::ranges::all_of(rows, [&](const Record& row) { return row[0].text == std::to_string(++number); });
}

// R's row names are distinct, and are integers if they are numeric.
bool has_valid_row_names(std::span<const Record> rows) {
  std::set<std::string_view> seen;
  return std::ranges::all_of(rows, [&](const Record& row) { return seen.insert(row[0].text).second; }) &&
         (!is_numeric_field(rows[0][0]) || std::ranges::all_of(rows[0][0].text, is_digit));
}

// R's write.table omits row names from the header. A decimal comma, or a label with a space, also adds a field.
bool detect_row_names(const Record& header, std::span<const Record> rows, char separator) {
  const auto is_longer = [&](const Record& row) { return row.size() > header.size() && is_non_empty(row.back()); };
  if (find_modal_width(rows) != header.size() + 1 || std::ranges::none_of(rows, is_longer)) return false;
  const Field& first = rows[0][0];
  if (first.is_quoted) return true;
  if (!has_valid_row_names(rows)) return false;
  if (separator == ',') return !is_numeric_field(first) || has_sequential_row_numbers(rows);
  return separator != kWhitespaceSeparator || header.size() > 1 || has_sequential_row_numbers(rows);
}

bool is_consistent_with_rows(const Record& header, std::span<const Record> rows) {
  if (rows.empty()) return header.size() > 1;
  const std::size_t width = find_modal_width(rows);
  const auto non_empty_count = static_cast<std::size_t>(std::ranges::count_if(header, is_non_empty));
  return non_empty_count <= width && 2 * non_empty_count + 1 >= width && header.size() + 1 >= width;
}

// An unquoted row name may instead be a value whose column has no header.
void check_ambiguous_row_names(ReadContext& context, const TableLayout& layout) {
  if (!layout.has_row_names) return;
  const std::vector<Record> rows = read_sample(layout.body, layout.separator).records;
  const Record& row = rows[0];
  if (row[0].is_quoted) return;
  if (layout.separator == ',' && layout.header.size() == 1 && row.size() == 2 && is_numeric_field(row[0]) &&
      std::ranges::all_of(row[1].text, is_digit)) {
    context.throw_error(row[0].text, "row 1: the comma could be a decimal comma, or could follow a row name",
                        "Use decimal points, or give the first column a name in the header.");
  }
  // R prints and writes such tables with spaces or tabs, but leaves an empty header field in a CSV file.
  if (layout.separator != kWhitespaceSeparator && layout.separator != '\t') {
    context.throw_error(
        row[0].text,
        fmt::format("the rows have one field more than the header, so {} could be a value or a row name",
                    quote_for_message(row[0].text)),
        "Give every column a header. For row names, start the header with a separator.");
  }
  // A printed data frame indents its header.
  const char* const header_start = layout.header[0].text.data();
  const bool is_indented = header_start != context.get_source().text.data() && header_start[-1] == ' ';
  if (is_indented && has_sequential_row_numbers(rows)) return;
  context.add_warning(row[0].text,
                      fmt::format("the rows have one field more than the header, so {} is read as the name of its row. "
                                  "If it is a value, give every column a header.",
                                  quote_for_message(row[0].text)));
}

}  // namespace

void require_closed_quotes(const ReadContext& context, const RecordReader& reader) {
  if (reader.get_unclosed_quote().empty()) return;
  context.throw_error(reader.get_unclosed_quote(), "this quote is never closed",
                      R"(Close it. A quote inside a quoted field is written twice: "6"" pipe".)");
}

TableLayout detect_layout(ReadContext& context, std::string_view text) {
  std::string_view separators = kSeparators;
  if (text.starts_with("sep=") && text.size() > 5 && is_line_end(text[5]) && !is_line_end(text[4])) {
    separators = text.substr(4, 1);
    text.remove_prefix(5);
  }
  std::set<std::string> requested_names;
  for (const std::string& name : context.get_requested_names()) requested_names.insert(fold_case(name));
  const auto is_requested = [&](const Field& field) {
    return requested_names.contains(fold_case(unescape_field(field.text)));
  };

  TableLayout layout;
  std::optional<HeaderScore> best_score;
  for (const char separator : separators) {
    const Sample sample = read_sample(text, separator);
    for (std::size_t i = 0; i < std::min(sample.records.size(), kMaxHeaderRecord); ++i) {
      const Record& record = sample.records[i];
      if (i > 0 && std::ranges::any_of(record, is_numeric_field)) continue;  // a row of data
      const auto rows = std::span(sample.records).subspan(i + 1);
      const bool has_row_names = detect_row_names(record, rows, separator);
      const HeaderScore score{std::ranges::any_of(record, is_requested), is_consistent_with_rows(record, rows),
                              record.size() > 1 || has_row_names};
      // A later record does not replace a header that has a requested name and fits the rows: its match may be a label.
      if (best_score && (score <= *best_score || (i > 0 && best_score->has_requested_name && best_score->fits_rows)))
        continue;
      best_score = score;
      layout = {separator, record, has_row_names, sample.remaining_texts[i]};
    }
  }
  if (!best_score) {
    RecordReader reader(text, separators[0]);
    reader.read_record(layout.header);
    require_closed_quotes(context, reader);
    context.throw_error(text.substr(0, 0), "the table has no header");
  }
  if (!best_score->has_requested_name && std::ranges::all_of(layout.header, is_numeric_field)) {
    context.throw_error(layout.header[0].text, "the table has no header", "Add a first line that names the columns.");
  }
  check_ambiguous_row_names(context, layout);
  return layout;
}

}  // namespace conjux::data
