// The names that a program references and defines, each with its first source location.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "lang/syntax.hpp"

namespace conjux {

using NameLocations = std::map<std::string, Span, std::less<>>;

// The names that data may supply: the declared names or, in BUGS, every name except loop variables.
NameLocations collect_data_names(const syntax::Program& program);

// The names left of `~`, and those left of `=`.
NameLocations collect_stochastic_names(std::span<const syntax::Statement> statements);
NameLocations collect_derived_names(std::span<const syntax::Statement> statements);

std::vector<std::string> list_names(const NameLocations& locations);

// Returns x for x[i], and any other expression unchanged.
inline const syntax::Expression& get_indexed_base(const syntax::Expression& e) {
  return e.kind == syntax::Kind::Index ? e.children[0] : e;
}

template <typename Program, typename Visitor>
void for_each_formula(Program& program, Visitor visit) {
  for (auto& declaration : program.data) {
    if (declaration.value) visit(*declaration.value);
  }
  for (auto* block : {&program.data_block, &program.statements}) {
    for (auto& statement : *block) visit(statement.value);
  }
  for (auto& estimate : program.estimates) visit(estimate.statistic);
}

}  // namespace conjux
