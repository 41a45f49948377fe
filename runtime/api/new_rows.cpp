// Extends each array that has one value per row, and finds the responses among them.
#include "runtime/api/new_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "lang/error.hpp"
#include "runtime/api/fitted_summaries.hpp"
#include "runtime/api/names.hpp"
#include "runtime/data/column_types.hpp"
#include "runtime/model/graph.hpp"
#include "runtime/platform/stack.hpp"
#include "runtime/report/layout.hpp"
#include "runtime/report/numbers.hpp"

namespace conjux {
namespace {

using syntax::Expression;

// The names that end a range or give a size, and those that occur in an index.
struct NameUses {
  std::set<std::string> size_names;
  std::set<std::string> index_names;

  explicit NameUses(const syntax::Program& program) {
    for_each_formula(program, [this](const Expression& e) { collect_uses(e); });
    for (const syntax::Statement& statement : program.statements) {
      collect_uses(statement.target);
      for (const auto& loop : statement.loops) collect_uses(loop->values);
    }
    for (const syntax::ShapeDeclaration& shape : program.shapes) {
      for (const Expression& extent : shape.extents) collect_uses(extent, true);
    }
  }

  void collect_uses(const Expression& e, bool is_size = false, bool is_index = false) {
    if (platform::is_stack_low())
      return platform::call_on_new_stack([&] { return collect_uses(e, is_size, is_index); });
    if (e.kind == syntax::Kind::Name && is_size) size_names.insert(e.name);
    if (e.kind == syntax::Kind::Name && is_index) index_names.insert(e.name);
    for (std::size_t k = 0; k < e.children.size(); ++k) {
      collect_uses(e.children[k], is_size || (e.kind == syntax::Kind::Range && k == 1),
                   is_index || (e.kind == syntax::Kind::Index && k > 0));
    }
  }
};

// An array that is defined inline in the model source.
DataArray make_inline_array(const Variable& variable, const Expression& literal) {
  DataArray array{
      variable.shape, std::vector(get_shape_size(variable.shape), kNaN), {}, variable.span.format_location()};
  const IndexLookup unobserved(variable.unobserved);
  const IndexList& defined = variable.defined.indices;
  const IndexList observed = defined.take(
      IndexList::find_all(defined.size(), [&](std::size_t i) { return unobserved(defined[i]) == kInvalidIndex; }));
  const Expr values = observed.empty() ? Expr() : variable.get_values(observed);
  for (std::size_t i = 0; i < observed.size(); ++i) array.values[observed[i]] = values.at(i);
  std::set<std::string> levels;
  for (const Expression& item : literal.children) {
    if (item.kind == syntax::Kind::String) levels.insert(item.name);
  }
  array.levels.assign(levels.begin(), levels.end());
  return array;
}

// Whether `e` is a literal, and not computed from other data.
bool is_literal(const Expression& e) {
  if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return is_literal(e); });
  return e.kind != syntax::Kind::Name && std::ranges::all_of(e.children, is_literal);
}

class RowAppender {
 public:
  RowAppender(const Model& model, const DataSet& data, const DataSet& rows)
      : model_(model),
        new_rows_(rows),
        uses_(*model.program),
        graph_(build_model_graph(model)),
        extended_{.arrays = data} {
    for (const syntax::DataDeclaration& declaration : model.program->data) {
      const Variable& variable = *model.find_variable(declaration.name);
      if (declaration.value && !data.contains(variable.name) &&
          (variable.is_stochastic || is_literal(*declaration.value)))
        extended_.arrays[variable.name] = make_inline_array(variable, *declaration.value);
    }
    count_rows();
  }

  ExtendedData run() && {
    for (auto& [name, array] : extended_.arrays) {
      if (has_data_rows(array.shape)) {
        extend_array(name, array);
      } else if (array.values == std::vector{static_cast<double>(old_row_count_)} && uses_.size_names.contains(name)) {
        array.values[0] += static_cast<double>(new_row_count_);
        row_count_names_.insert(name);
      } else if (const auto new_array = new_rows_.find(name); new_array != new_rows_.end()) {
        array = new_array->second;
      }
    }
    if (extended_.responses.empty()) {
      throw Error(
          fmt::format("{} leaves nothing to predict: no observed variable has {} rows", origin_, old_row_count_),
          "Give new values of the covariates.");
    }
    extended_.program = restrict_summaries_to_fitted_rows(model_, old_row_count_, row_count_names_, uses_.index_names);
    extended_.first_new_row = old_row_count_;
    return std::move(extended_);
  }

 private:
  [[nodiscard]] bool has_data_rows(const Shape& shape) const { return !shape.empty() && shape[0] == old_row_count_; }

  // The row counts are those of the longest array that has new values.
  void count_rows() {
    for (const auto& [name, array] : new_rows_) {
      origin_ = array.origin;
      const auto existing = extended_.arrays.find(name);
      if (existing == extended_.arrays.end()) {
        throw Error(fmt::format("{} gives '{}', which is not among the model's data", origin_, name),
                    "Leave it out, or rename it.");
      }
      const Shape& shape = existing->second.shape;
      if (shape.empty() || shape[0] <= old_row_count_) continue;
      old_row_count_ = shape[0];
      new_row_count_ = array.shape.empty() ? 1 : array.shape[0];
    }
    if (old_row_count_ == 0 || new_row_count_ == 0) {
      throw Error(fmt::format("{} gives no new rows of any array", origin_),
                  "For posterior predictive draws of the existing observations, use --predictive.");
    }
  }

  // Whether another observed variable with one value per row depends on `variable`.
  [[nodiscard]] bool is_covariate(std::size_t variable) const {
    std::vector<std::size_t> pending;
    for (std::size_t v = 0; v < graph_.size(); ++v) {
      if (v != variable && graph_[v].role == GraphNode::Role::Observed && has_data_rows(model_.variables[v].shape))
        pending.push_back(v);
    }
    std::set<std::size_t> ancestors;
    while (!pending.empty()) {
      const std::size_t v = pending.back();
      pending.pop_back();
      std::ranges::copy_if(graph_[v].parents, std::back_inserter(pending),
                           [&](auto p) { return ancestors.insert(p).second; });
    }
    return ancestors.contains(variable);
  }

  void extend_array(const std::string& name, DataArray& array) {
    const Variable* variable = model_.find_variable(name);
    const auto new_array = new_rows_.find(name);
    const bool is_supplied = new_array != new_rows_.end();
    const std::size_t v = variable - model_.variables.data();
    const std::size_t size = array.values.size() / old_row_count_ * (old_row_count_ + new_row_count_);
    const auto is_child = [&](const GraphNode& node) { return std::ranges::count(node.parents, v) > 0; };
    if (variable->is_stochastic && !(is_supplied && is_covariate(v))) {
      extended_.responses.push_back(name);
      if (is_supplied && !std::ranges::all_of(new_array->second.values, [](double x) { return std::isnan(x); }))
        extended_.notes.push_back(fmt::format("The values of {} in the new rows are not used.", name));
    } else if (!is_supplied && std::ranges::any_of(graph_, is_child)) {
      throw Error(fmt::format("{} lacks '{}', which has a value in each of the {} rows of the data", origin_, name,
                              old_row_count_),
                  "Add it, with a value for each new row.");
    } else if (is_supplied) {
      append_values(name, array, new_array->second);
      if (variable->is_stochastic)
        extended_.notes.push_back(fmt::format("The values of {} in the new rows count as observations of it.", name));
    }
    array.values.resize(size, kNaN);
    array.shape[0] += new_row_count_;
  }

  // The label that a number in the new rows stands for.
  [[nodiscard]] std::string find_numeric_label(const std::string& name, std::span<const std::string> levels,
                                               double value) const {
    std::string label = format_exact(value);
    const auto is_other_spelling = [&](const std::string& level) {
      return data::parse_number(level == "T" ? "1" : level == "F" ? "0" : level) == value;
    };
    const auto other = std::ranges::find_if(levels, is_other_spelling);
    if (other == levels.end() || std::ranges::count(levels, label) > 0) return label;
    throw Error(fmt::format("'{}' in {} has the number {}, which could be the level \"{}\" or a new one", name, origin_,
                            label, *other),
                "Write the labels as text.");
  }

  // New levels are appended, so that existing levels keep their codes.
  void append_values(const std::string& name, DataArray& array, const DataArray& new_array) {
    Shape expected_shape = array.shape;
    expected_shape[0] = new_row_count_;
    if (new_array.shape != expected_shape && !(new_array.values.size() == 1 && get_shape_size(expected_shape) == 1)) {
      throw Error(fmt::format("'{}' in {} does not fit the model's data", name, origin_),
                  fmt::format("It needs {} rows, each of {} values.", new_row_count_,
                              get_shape_size(expected_shape) / new_row_count_));
    }
    // T or F alone is not recognised as a logical.
    if (array.levels.empty() &&
        (new_array.levels == std::vector<std::string>{"T"} || new_array.levels == std::vector<std::string>{"F"})) {
      const double logical = new_array.levels[0] == "T" ? 1 : 0;
      for (const double code : new_array.values) array.values.push_back(std::isnan(code) ? code : logical);
      return;
    }
    if (array.levels.empty() && !new_array.levels.empty()) {
      throw Error(fmt::format("'{}' holds numbers in the model's data, but text in {}, such as \"{}\"", name, origin_,
                              new_array.levels.front()));
    }
    std::map<std::string, double> codes;
    for (const std::string& level : array.levels) codes.emplace(level, static_cast<double>(codes.size() + 1));
    const std::size_t old_level_count = codes.size();
    for (double value : new_array.values) {
      if (old_level_count > 0 && !std::isnan(value)) {
        const std::string label = new_array.levels.empty() ? find_numeric_label(name, array.levels, value)
                                                           : new_array.levels[static_cast<std::size_t>(value) - 1];
        const auto [code, is_new] = codes.emplace(label, static_cast<double>(codes.size() + 1));
        if (is_new) array.levels.push_back(label);
        value = code->second;
      }
      array.values.push_back(value);
    }
    if (codes.size() == old_level_count) return;
    extended_.notes.push_back(
        fmt::format("The data do not have these levels of {}, so what they index is drawn from its prior: {}.", name,
                    format_name_list(std::span(array.levels).subspan(old_level_count))));
  }

  const Model& model_;
  const DataSet& new_rows_;
  NameUses uses_;
  std::vector<GraphNode> graph_;
  ExtendedData extended_;
  std::string origin_;
  std::size_t old_row_count_ = 0;
  std::size_t new_row_count_ = 0;
  std::set<std::string> row_count_names_;  // the scalars that hold the number of rows
};

}  // namespace

ExtendedData append_rows(const Model& model, const DataSet& data, const DataSet& rows) {
  return RowAppender(model, data, rows).run();
}

}  // namespace conjux
