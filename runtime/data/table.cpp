// Tables of delimited text, with one variable per column.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "runtime/data/column_types.hpp"
#include "runtime/data/summary_rows.hpp"
#include "runtime/data/table_layout.hpp"
#include "runtime/data/text.hpp"

namespace conjux::data {
namespace {

struct TableColumn {
  const std::string* name = nullptr;  // the requested name
  std::size_t position = 0;           // in a row
  bool is_known_factor = false;
  DataArray array;
  ColumnTypeCounts type_counts;
};

// How a point or a comma is used in the numbers of the requested columns.
struct SeparatorUsage {
  const TableColumn* column = nullptr;  // of the first use; null if there is none
  std::size_t row = 0;
  std::string_view field;
  bool is_decimal = false;  // some use cannot be a thousands separator

  void record_occurrence(const TableColumn& source_column, std::string_view text, std::size_t position) {
    if (column == nullptr) *this = {&source_column, source_column.array.values.size(), text};
    const std::size_t first_digit = text.find_first_of("0123456789");
    is_decimal = first_digit > position || position - first_digit > 3 || text[first_digit] == '0' ||
                 !has_thousands_group(text, position) || text.size() != position + 4;
  }
};

class TableReader {
 public:
  TableReader(ReadContext& context, std::string_view text) : context_(context), layout_(detect_layout(context, text)) {
    if (layout_.has_row_names) layout_.header.insert(layout_.header.begin(), Field{});
    while (layout_.header.size() > 1 && layout_.header.back().text.empty()) layout_.header.pop_back();
  }

  void read_columns() {
    select_columns();
    if (columns_.empty()) return;
    read_numbers();
    for (const TableColumn& column : columns_) {
      if (const auto invalid = column.type_counts.find_invalid_field())
        throw_field_error(column, invalid->index, invalid->field, invalid->format_cause(), invalid->get_hint());
    }
    reject_ambiguous_separators();
    reject_summary_rows();
    read_factors();
    for (TableColumn& column : columns_) {
      column.array.shape = {column.array.values.size()};
      context_.store_array(*column.name, std::move(column.array));
    }
  }

 private:
  void select_columns() {
    std::map<std::string, std::vector<std::size_t>> unrequested_positions;  // by case-folded name
    std::map<std::string_view, std::size_t> selected_positions;
    const auto select_column = [&](const std::string& name, std::size_t position) {
      if (const auto [existing, is_inserted] = selected_positions.emplace(name, position); !is_inserted) {
        context_.throw_error(layout_.header[position].text,
                             fmt::format("columns {} and {} could both be {}", existing->second + 1, position + 1,
                                         quote_for_message(name)),
                             "Rename one of them.");
      }
      columns_.push_back({&name, position, context_.is_factor(name)});
    };
    for (std::size_t position = 0; position < layout_.header.size(); ++position) {
      const std::string column_name = unescape_field(layout_.header[position].text);
      if (column_name.empty()) continue;
      if (const std::string* name = context_.register_name(column_name)) {
        select_column(*name, position);
      } else {
        unrequested_positions[fold_case(column_name)].push_back(position);
      }
    }
    std::map<std::string, std::map<std::string_view, const std::string*>> unmatched;
    for (const std::string& name : context_.get_requested_names()) {
      if (!selected_positions.contains(name)) unmatched[fold_case(name)].emplace(name, &name);
    }
    for (const auto& [folded, names] : unmatched) {
      if (names.size() > 1) continue;
      for (const std::size_t position : unrequested_positions[folded]) select_column(*names.begin()->second, position);
    }
  }

  void read_numbers() {
    const std::string_view body = layout_.body;
    const auto line_count = static_cast<std::size_t>(std::ranges::count(body, '\n'));
    for (TableColumn& column : columns_) {
      column.array.values.reserve(std::min(line_count, body.size() / layout_.header.size()) + 1);
    }
    RecordReader reader(body, layout_.separator);
    Record record;
    std::size_t row_count = 0;
    std::size_t comment_count = 0;
    std::string_view first_comment;
    const char* previous_end = layout_.header.back().text.data() + layout_.header.back().text.size();
    std::string_view row_after_empty_fields;
    while (reader.read_record(record)) {
      if (record.size() != layout_.header.size()) check_field_count(record, row_count + 1);
      if (const std::string_view gap(previous_end, record[0].text.data()); gap.size() > 1 && gap != "\r\n") {
        if (layout_.header.size() == 1) reject_empty_line(gap, record[0].text, row_count);
        if (row_count > 0 && layout_.separator != kWhitespaceSeparator && gap.contains(layout_.separator) &&
            row_after_empty_fields.data() == nullptr)
          row_after_empty_fields = record[0].text;
      }
      previous_end = record.back().text.data() + record.back().text.size();
      for (TableColumn& column : columns_) append_field(column, record[column.position].text);
      std::string_view label = record[0].text;  // the first non-empty field
      for (auto field = record.begin(); label.empty() && field != record.end(); ++field) label = field->text;
      if (label.starts_with('#') && comment_count++ == 0) first_comment = label;
      record_summary_label(record, row_count);
      footer_labels_[row_count++ % footer_labels_.size()] = label;
    }
    require_closed_quotes(context_, reader);
    if (row_count == 0) context_.throw_error(layout_.header.back().text, "the table has a header but no rows");
    if (comment_count > 0 && comment_count < row_count && !parse_number(first_comment))
      context_.add_warning(first_comment,
                           "this row is read as data, because '#' starts no comment among the rows of a table.");
    if (row_after_empty_fields.data() != nullptr) {
      context_.add_warning(row_after_empty_fields,
                           "a row of empty fields above this one is skipped. If its values are missing, write NA.");
    }
  }

  // A spreadsheet writes an empty cell of a single column as an empty line. `gap` is the text between two fields.
  void reject_empty_line(std::string_view gap, std::string_view field, std::size_t row_count) const {
    if (std::ranges::count(gap, gap.contains('\n') ? '\n' : '\r') < 2) return;
    context_.throw_error(
        field, fmt::format("the empty line above this value could be a missing value in row {}", row_count + 1),
        "Write NA on it if a value is missing, and otherwise remove it.");
  }

  void record_summary_label(const Record& record, std::size_t row) {
    for (const Field& field : record) {
      if (field.text.empty() || !is_letter(field.text[0]) || !is_summary_label(field.text, false)) continue;
      summary_rows_.push_back(row);
      summary_labels_.push_back(field.text);
      return;
    }
  }

  void check_field_count(const Record& record, std::size_t row) const {
    const std::size_t column_count = layout_.header.size();
    if (record.size() < column_count) {
      context_.throw_error(record.back().text,
                           fmt::format("row {} has {} field{}, but the header has {}", row, record.size(),
                                       record.size() == 1 ? "" : "s", column_count),
                           "Write NA for a missing value, and remove any notes among or below the rows.");
    }
    // A value beyond the last header field may have been shifted there by an extra separator.
    for (std::size_t position = column_count; position < record.size(); ++position) {
      if (record[position].text.empty()) continue;
      context_.throw_error(record[position].text,
                           fmt::format("row {} has a value in column {}, which has no name", row, position + 1),
                           "Name every column, and put quotes around a field that contains the separator.");
    }
  }

  void reject_summary_rows() const {
    const auto reject_row = [&](std::string_view label, std::size_t row, std::string_view hint) {
      context_.throw_error(label, fmt::format("row {} looks like a summary of other rows", row + 1), hint);
    };
    constexpr std::string_view kRenameHint = "Remove it or, if it is an observation, give it another label.";
    const std::size_t row_count = columns_[0].array.values.size();
    for (std::size_t k = 0; k < summary_rows_.size(); ++k) {
      const std::string_view label = summary_labels_[k];
      const bool is_last_row = summary_rows_[k] + 1 == row_count;
      if (is_last_row && is_summary_label(label, true) && std::ranges::count(summary_labels_, label) == 1 &&
          label.data() == footer_labels_[summary_rows_[k] % footer_labels_.size()].data())
        reject_row(label, summary_rows_[k], kRenameHint);
    }
    for (const TableColumn& column : columns_) {
      if (column.is_known_factor || column.type_counts.has_text()) continue;
      if (const auto row = find_labelled_summary(column.array.values, summary_rows_))
        reject_row(summary_labels_[std::ranges::find(summary_rows_, *row) - summary_rows_.begin()], *row, kRenameHint);
      if (const auto row = find_unlabelled_total(column.array.values)) {
        reject_row(footer_labels_[*row % footer_labels_.size()], *row,
                   fmt::format("Its value of {} is the sum of those above. Remove it or, if it is an observation, move "
                               "it up or supply the data as JSON.",
                               quote_for_message(*column.name)));
      }
    }
  }

  void append_field(TableColumn& column, std::string_view field) {
    if (column.is_known_factor) {
      column.array.values.push_back(kMissing);
      return;
    }
    std::optional<double> number = parse_number(field);
    if (!number) {
      number = parse_decimal_comma(column, field);
    } else if (!point_usage_.is_decimal && field.size() > 1) {
      if (const std::size_t point = field.find('.'); point != std::string_view::npos)
        point_usage_.record_occurrence(column, field, point);
    }
    if (number) {
      column.type_counts.record_number(*number);
    } else {
      column.type_counts.record_text(column.array.values.size(), field);
    }
    column.array.values.push_back(number.value_or(kMissing));
  }

  std::optional<double> parse_decimal_comma(const TableColumn& column, std::string_view field) {
    const std::size_t comma = field.find(',');
    if (comma == std::string_view::npos || field.size() == 1) return std::nullopt;
    buffer_ = field;
    buffer_[comma] = '.';
    const std::optional<double> number = parse_number(buffer_);
    if (number && !comma_usage_.is_decimal) comma_usage_.record_occurrence(column, field, comma);
    return number;
  }

  // 1,250 and 1.250 are ambiguous. A semicolon delimiter implies decimal commas; other delimiters imply decimal points.
  void reject_ambiguous_separators() const {
    const bool expects_decimal_comma = layout_.separator == ';';
    const SeparatorUsage& expected = expects_decimal_comma ? comma_usage_ : point_usage_;
    const SeparatorUsage& other = expects_decimal_comma ? point_usage_ : comma_usage_;
    if (other.column == nullptr || (other.is_decimal && expected.column == nullptr)) return;
    const std::string cause = expected.column != nullptr
                                  ? fmt::format("{} and {} (row {}, column {}) use different separators",
                                                quote_for_message(other.field), quote_for_message(expected.field),
                                                expected.row + 1, quote_for_message(*expected.column->name))
                                  : fmt::format("the separator in {} could be a decimal or a thousands separator",
                                                quote_for_message(other.field));
    throw_field_error(
        *other.column, other.row, other.field, cause,
        "Remove thousands separators. Use decimal points with comma delimiters, or decimal commas with semicolons.");
  }

  // A second pass, so that the first need not keep the text of every number.
  void read_factors() {
    std::vector<std::pair<TableColumn*, FactorBuilder>> factors;
    for (TableColumn& column : columns_) {
      if (column.is_known_factor || column.type_counts.has_text())
        factors.emplace_back(&column, FactorBuilder(column.is_known_factor));
    }
    if (factors.empty()) return;
    RecordReader reader(layout_.body, layout_.separator);
    Record record;
    for (std::size_t row = 0; reader.read_record(record); ++row) {
      for (auto& [column, factor] : factors)
        column->array.values[row] = factor.encode_label(record[column->position].text);
    }
    for (auto& [column, factor] : factors) factor.assign_levels(column->array, unescape_field);
  }

  [[noreturn]] void throw_field_error(const TableColumn& column, std::size_t index, std::string_view field,
                                      std::string_view cause, std::string_view hint) const {
    context_.throw_error(field, fmt::format("row {}, column {}: {}", index + 1, quote_for_message(*column.name), cause),
                         hint);
  }

  ReadContext& context_;
  TableLayout layout_;
  std::vector<TableColumn> columns_;
  SeparatorUsage point_usage_;
  SeparatorUsage comma_usage_;
  std::string buffer_;
  std::vector<std::size_t> summary_rows_;  // those with a field such as "Total"
  std::vector<std::string_view> summary_labels_;
  std::array<std::string_view, kMaxFooterRows> footer_labels_;  // a ring buffer of each row's first non-empty field
};

}  // namespace

void read_table(ReadContext& context, std::string_view text) { TableReader(context, text).read_columns(); }

}  // namespace conjux::data
