#include "runtime/report/element_order.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <ranges>
#include <string_view>

namespace conjux {
namespace {

// The labels of "Sigma[2,Ramsey]". A comma before a space belongs to a label such as "Smith, J".
std::vector<std::string_view> parse_index_labels(const DrawColumn& column) {
  std::vector<std::string_view> labels;
  std::string_view remaining =
      std::string_view(column.name).substr(std::min(column.variable.size(), column.name.size()));
  while (remaining.size() > 1) {
    std::size_t end = 1;
    while (end + 1 < remaining.size() && (remaining[end] != ',' || remaining[end + 1] == ' ')) ++end;
    labels.push_back(remaining.substr(1, end - 1));
    remaining.remove_prefix(end);
  }
  return labels;
}

// Returns 0 if `label` is not an integer index.
std::size_t parse_index(std::string_view label) {
  std::size_t index = 0;
  const char* const end = label.data() + label.size();
  return std::from_chars(label.data(), end, index).ptr == end ? index : 0;
}

void append_variable_elements(std::span<const DrawColumn> columns, std::span<const std::size_t> variable_columns,
                              std::vector<OrderedElement>& elements) {
  struct Dimension {
    std::map<std::string_view, std::size_t> levels;
    bool is_numeric = true;
  };
  std::map<std::size_t, Dimension> dimensions;
  for (const std::size_t column : variable_columns) {
    std::size_t d = 0;
    for (const std::string_view label : parse_index_labels(columns[column])) {
      Dimension& dimension = dimensions[d++];
      dimension.levels.emplace(label, dimension.levels.size() + 1);
      dimension.is_numeric = dimension.is_numeric && parse_index(label) > 0;
    }
  }
  const std::size_t start = elements.size();
  for (const std::size_t column : variable_columns) {
    std::vector<std::size_t>& indices = elements.emplace_back(OrderedElement{column, {}}).indices;
    for (const std::string_view label : parse_index_labels(columns[column])) {
      const Dimension& dimension = dimensions[indices.size()];
      indices.push_back(dimension.is_numeric ? parse_index(label) : dimension.levels.at(label));
    }
  }
  std::ranges::stable_sort(std::span(elements).subspan(start), [](const OrderedElement& a, const OrderedElement& b) {
    return std::ranges::lexicographical_compare(a.indices | std::views::reverse, b.indices | std::views::reverse);
  });
}

}  // namespace

std::vector<OrderedElement> order_column_major(std::span<const DrawColumn> columns) {
  std::map<std::string_view, std::vector<std::size_t>> columns_by_variable;
  for (std::size_t i = 0; i < columns.size(); ++i) columns_by_variable[columns[i].variable].push_back(i);
  std::vector<OrderedElement> elements;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::vector<std::size_t>& variable_columns = columns_by_variable[columns[i].variable];
    if (variable_columns[0] == i) append_variable_elements(columns, variable_columns, elements);
  }
  return elements;
}

}  // namespace conjux
