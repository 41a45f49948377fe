// Identifies a categorical distribution by its support.
#include "runtime/api/categories.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "lang/error.hpp"
#include "runtime/data/text.hpp"
#include "runtime/expr/traverse.hpp"
#include "runtime/report/layout.hpp"

namespace conjux {
namespace {

bool is_categorical(const Relation& relation) {
  if (!relation.distribution.get_family().is_discrete()) return false;
  const Interval support = relation.get_support();
  return support.lower.equals(1) && !support.upper.equals(kInfinity);
}

// Whether `e` has a difference of two distribution functions, as a cumulative link model does.
bool has_cumulative_link(const Expr& e) {
  const auto is_cdf = [](const Expr& node) { return node.is(Op::InvLogit) || node.is(Op::Phi) || node.is(Op::Expm1); };
  const auto is_cdf_term = [&](const Expr& term) {
    const auto moves_rows = [&](const Expr& node) {
      return node->kind != Kind::Apply || node.is(Op::Neg) || is_cdf(node);
    };
    return is_cdf(term) || (moves_rows(term) && std::ranges::any_of(collect_nodes(term, moves_rows), is_cdf));
  };
  return std::ranges::any_of(collect_nodes(e), [&](const Expr& node) {
    return (node.is(Op::Sub) || (node.is(Op::Add) && (node[0].is(Op::Neg) || node[1].is(Op::Neg)))) &&
           is_cdf_term(node[0]) && is_cdf_term(node[1]);
  });
}

// A distribution is nominal if each category has a probability of its own.
bool is_ordinal(const Distribution& distribution) {
  const auto& parameters = distribution.family->parameters;
  const auto probabilities = std::ranges::find(parameters, Constraint::Simplex, &Parameter::constraint);
  return probabilities == parameters.end() ||
         has_cumulative_link(distribution.arguments[probabilities - parameters.begin()].cells);
}

// False if the order may be the result of sorting words, as in high, low, medium.
bool has_deliberate_order(const std::vector<std::string>& levels) {
  if (!std::ranges::is_sorted(levels)) return true;
  double previous_rank = -kInfinity;
  for (const std::string& level : levels) {
    double rank = level[0];  // of a single letter
    if (data::is_digit(level[0])) {
      std::from_chars(level.data(), level.data() + level.size(), rank);
    } else if (level.size() > 1) {
      return false;
    }
    if (rank <= previous_rank) return false;
    previous_rank = rank;
  }
  return true;
}

std::string format_numbered_levels(const std::vector<std::string>& levels) {
  std::vector<std::string> numbered_labels;
  for (const std::string& label : levels)
    numbered_labels.push_back(fmt::format("{} = {}", numbered_labels.size() + 1, label));
  return format_name_list(numbered_labels);
}

}  // namespace

std::vector<std::string> make_category_notes(const Model& model, const DataSet& data) {
  std::vector<std::string> notes;
  std::set<std::size_t> reported_variables;
  for (const Relation& relation : model.relations) {
    const std::string& name = model.variables[relation.variable].name;
    const Labels& levels = model.variables[relation.variable].levels;
    if (!levels) continue;
    if (!is_categorical(relation)) {
      const std::string origin = data.contains(name) ? " in " + data.at(name).origin : "";
      throw Error(relation.span,
                  fmt::format("'{}'{} is text (such as {}), but {} needs numbers", name, origin,
                              data::quote_for_message(levels->front()), relation.distribution.get_family().name),
                  "Write plain numbers or TRUE and FALSE, with NA where one is missing. Labels need Categorical.");
    }
    if (!has_deliberate_order(*levels) && std::ranges::any_of(relation.distribution.branches, is_ordinal)) {
      throw Error(relation.span,
                  fmt::format("this distribution orders its categories, but the labels of '{}' are in alphabetical "
                              "order: {}",
                              name, format_numbered_levels(*levels)),
                  "Write the categories as numbers from 1, or start each label with its number, as in 1-low.");
    }
    if (reported_variables.insert(relation.variable).second)
      notes.push_back(fmt::format("The categories of {} are numbered {}.", name, format_numbered_levels(*levels)));
  }
  // The elements of a BUGS array are reported by number.
  for (const Variable& variable : model.variables) {
    if (model.program->dialect == syntax::Dialect::Bugs && variable.levels && !variable.is_stochastic &&
        data.contains(variable.name)) {
      notes.push_back(
          fmt::format("The levels of {} are numbered {}.", variable.name, format_numbered_levels(*variable.levels)));
    }
  }
  return notes;
}

}  // namespace conjux
