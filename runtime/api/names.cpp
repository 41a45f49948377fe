// Collects names from a syntax tree.
#include "runtime/api/names.hpp"

#include <algorithm>

#include "runtime/platform/stack.hpp"

namespace conjux {
namespace {

using Loops = std::span<const std::shared_ptr<const syntax::Loop>>;

void collect_references(const syntax::Expression& tree, Loops loops, NameLocations& locations) {
  if (platform::is_stack_low())
    return platform::call_on_new_stack([&] { return collect_references(tree, loops, locations); });
  const auto is_loop_variable = [&](const auto& loop) { return loop->variable == tree.name; };
  if (tree.kind == syntax::Kind::Name && std::ranges::none_of(loops, is_loop_variable))
    locations.emplace(tree.name, tree.span);
  for (const syntax::Expression& child : tree.children) collect_references(child, loops, locations);
}

void collect_references(std::span<const syntax::Statement> statements, NameLocations& locations) {
  for (const syntax::Statement& statement : statements) {
    const Loops loops = statement.loops;
    for (std::size_t depth = 0; depth < loops.size(); ++depth) {
      collect_references(loops[depth]->values, loops.first(depth), locations);
    }
    collect_references(statement.target, loops, locations);
    collect_references(statement.value, loops, locations);
  }
}

NameLocations collect_target_names(std::span<const syntax::Statement> statements, bool is_stochastic) {
  NameLocations locations;
  for (const syntax::Statement& statement : statements) {
    const syntax::Expression& name = get_indexed_base(statement.target);
    if (statement.is_stochastic == is_stochastic) locations.emplace(name.name, name.span);
  }
  return locations;
}

}  // namespace

NameLocations collect_data_names(const syntax::Program& program) {
  NameLocations locations;
  for (const syntax::DataDeclaration& declaration : program.data) locations.emplace(declaration.name, declaration.span);
  if (program.dialect == syntax::Dialect::Native) return locations;
  collect_references(program.data_block, locations);
  collect_references(program.statements, locations);
  for (const syntax::ShapeDeclaration& declaration : program.shapes) {
    locations.emplace(declaration.name, declaration.span);
    for (const syntax::Expression& extent : declaration.extents) collect_references(extent, {}, locations);
  }
  return locations;
}

NameLocations collect_stochastic_names(std::span<const syntax::Statement> statements) {
  return collect_target_names(statements, true);
}
NameLocations collect_derived_names(std::span<const syntax::Statement> statements) {
  return collect_target_names(statements, false);
}

std::vector<std::string> list_names(const NameLocations& locations) {
  std::vector<std::string> names;
  for (const auto& entry : locations) names.push_back(entry.first);
  return names;
}

}  // namespace conjux
