// Reads elements of variables.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "lang/error.hpp"
#include "runtime/model/binder.hpp"
#include "runtime/model/missing_value.hpp"

namespace conjux {
namespace {

// Labels a column of data with its source text, unless it is too long to be worth a copy.
Expr relabel_column(const Expr& column, const std::string& label) {
  constexpr std::size_t kMaxCopiedRows = 10'000;
  if (column.is_uniform() || column->label == label || column->row_count > kMaxCopiedRows) return column;
  return make_constant({column->values.data(), column->values.data() + column->row_count}, label);
}

// Replaces each NaN in `constant`, the values of `elements`, by one that identifies its element.
Expr identify_missing_elements(const Expr& constant, std::size_t variable, const IndexList& elements) {
  static_assert(kMaxElements <= 1U << MissingElement::kElementBits);
  std::vector<double> values(elements.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = constant.at(i);
    values[i] = std::isnan(value) ? encode_missing_element({variable, static_cast<std::size_t>(elements[i])}) : value;
  }
  return make_constant(std::move(values));
}

}  // namespace

Variable* Binder::find_variable(const std::string& name) {
  const auto match = entries_.find(name);
  if (match == entries_.end()) return nullptr;
  define_variable(match->second);
  return &match->second.variable;
}

const Variable* Binder::find_variable_metadata(const std::string& name) {
  const auto match = entries_.find(name);
  if (match == entries_.end()) return nullptr;
  SymbolEntry& entry = match->second;
  load_data(entry);
  if (!entry.data || entry.declared_shape != nullptr) define_variable(entry);
  return &entry.variable;
}

bool Binder::is_all_data(const Variable& variable) const { return entries_.at(variable.name).statements.empty(); }

std::vector<std::string> Binder::list_names() const {
  std::vector<std::string> names;
  for (const auto& entry : entries_) names.push_back(entry.first);
  return names;
}

double Binder::get_test_point(Position address) const {
  const auto pseudo_random = [](Position element_address) {
    return 0.5 + 0.4 * std::sin(12.9898 * element_address + 1);
  };
  const auto& [first, entry] = *std::prev(entries_by_address_.upper_bound(address));
  const Position element = address - first;
  const Position k = find_table(*entry, element);
  const StatementTable& table = entry->tables[k];
  if (table.family == nullptr || table.family->domain != Domain::Simplex) return pseudo_random(address);
  const std::size_t width = table.shape.empty() ? 1 : table.shape.back();
  const std::size_t start = (entry->element_lookup(element) - (k == 0 ? 0 : entry->table_ends[k - 1])) / width * width;
  double total = 0;
  for (std::size_t j = 0; j < width; ++j) total += pseudo_random(first + table.elements[start + j]);
  return pseudo_random(address) / total;
}

Position Binder::find_table(const SymbolEntry& entry, Position element) {
  const Position index = entry.element_lookup(element);
  if (index == kInvalidIndex) return kInvalidIndex;
  return static_cast<Position>(std::upper_bound(entry.table_ends.begin(), entry.table_ends.end(), index) -
                               entry.table_ends.begin());
}

bool Binder::is_observed(const SymbolEntry& entry, Position element) const {
  if (!entry.data || std::isnan(entry.data->cells.at(element))) return false;
  return mode_ != BindingMode::Prior || entry.element_lookup(element) == kInvalidIndex;
}

Expr Binder::read_elements(const Variable& variable, const IndexList& elements, const syntax::Expression& reference,
                           bool allow_undefined) {
  SymbolEntry& entry = entries_.find(variable.name)->second;
  enum ValueSource : Position { kData, kLatent, kUndefined, kFirstTable };
  const IndexList sources = elements.transform([&](Position element) -> Position {
    if (is_observed(entry, element)) return kData;
    const Position table = find_table(entry, element);
    return table == kInvalidIndex ? kUndefined : entry.tables[table].is_derived() ? kFirstTable + table : kLatent;
  });
  const std::string label = reference.kind == syntax::Kind::Index ? std::string(reference.span.get_text())
                            : variable.shape.empty()              ? variable.name
                                                                  : variable.name + "[i]";
  std::vector<IndexedValues> pieces;
  for (const IndexList& rows : partition_rows(sources)) {
    const IndexList selected = elements.take(rows);
    const Position source = sources[rows[0]];
    Expr values = kNaN;
    if (source == kData) {
      values = selected.is_uniform()
                   ? make_constant({entry.data->cells.at(selected[0])}, variable.format_element_name(selected[0]))
                   : relabel_column(take(entry.data->cells, selected), label);
    } else if (source == kLatent) {
      values = make_load(selected.add_offset(variable.address), label);
    } else if (source >= kFirstTable) {
      const Position table = source - kFirstTable;
      const Position start = table == 0 ? 0 : entry.table_ends[table - 1];
      values =
          read_derived(entry.tables[table],
                       selected.transform([&](Position element) { return entry.element_lookup(element) - start; }));
    } else if (!allow_undefined) {
      const std::string name = variable.format_element_name(selected[0]);
      if (!entry.data)
        throw Error(reference.span, name + " is never defined", "Check the bounds of the loop that defines it.");
      throw Error(
          reference.span, name + " is missing from the data",
          fmt::format("Give {} a distribution, so that its missing values are estimated, or leave those rows out.",
                      variable.name));
    }
    if (allow_undefined && source != kData && values.is_constant() &&
        std::ranges::any_of(values->values, [](double value) { return std::isnan(value); })) {
      const auto variable_index = std::ranges::find(definition_order_, &entry) - definition_order_.begin();
      values = identify_missing_elements(values, static_cast<std::size_t>(variable_index), selected);
    }
    pieces.push_back({values, rows});
  }
  return merge_rows(pieces, elements.size());
}

}  // namespace conjux
