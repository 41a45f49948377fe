#include "runtime/model/logical_data.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "lang/error.hpp"

namespace conjux {
namespace {

// False for numeric literals and for arithmetic.
bool can_be_logical_data(const syntax::Expression& e) {
  switch (e.kind) {
    case syntax::Kind::Name:
      return true;
    case syntax::Kind::Index:
      return can_be_logical_data(e.children[0]);
    case syntax::Kind::If:
      return can_be_logical_data(e.children[1]) || can_be_logical_data(e.children[2]);
    case syntax::Kind::Call:
      if (e.name == "rep") return can_be_logical_data(e.children[0]);
      if (e.name != "concat") return false;
      [[fallthrough]];
    case syntax::Kind::List:
      return std::ranges::all_of(e.children, can_be_logical_data);
    default:
      return false;
  }
}

bool has_only_binary_values(const Expr& constant) {
  return std::ranges::all_of(constant->values, [](double x) { return x == 0 || x == 1 || std::isnan(x); });
}

// All values of the data variable that `e` slices, which decide its type; otherwise those of `index`.
Expr read_unsliced_values(const Value& index, const syntax::Expression& e, const Scope& scope,
                          Environment* environment) {
  if (e.kind != syntax::Kind::Index || environment == nullptr) return index.cells;
  const syntax::Expression& name = e.children[0];
  if (name.kind != syntax::Kind::Name || scope.find_local(name.name) != nullptr) return index.cells;
  const Variable* variable = environment->find_variable(name.name);
  if (variable == nullptr || !environment->is_all_data(*variable)) return index.cells;
  return environment->read_elements(*variable, IndexList::make_identity(get_shape_size(variable->shape)), name, true);
}

}  // namespace

bool is_logical_data_index(const Value& index, const syntax::Expression& e, std::size_t extent, const Scope& scope,
                           Environment* environment) {
  if (index.shape.size() != 1 || index.size() < 2 || (extent != 0 && index.size() != extent) || index.levels ||
      !index.cells.is_constant() || !can_be_logical_data(e) || !has_only_binary_values(index.cells))
    return false;
  const Expr values = read_unsliced_values(index, e, scope, environment);
  if (!has_only_binary_values(values)) return false;
  if (std::ranges::contains(values->values, 0.0)) return true;
  throw Error(e.span,
              fmt::format("every value of {} is TRUE or 1, so it could select every element or repeat element 1",
                          e.span.get_text()),
              fmt::format("Index by {0} == 1 to select where it is TRUE, or by 1 * {0} to use its values as indices.",
                          e.span.get_text()));
}

}  // namespace conjux
