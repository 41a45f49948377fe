#include "runtime/api/unused_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <string_view>

#include "lang/error.hpp"
#include "runtime/api/names.hpp"
#include "runtime/data/text.hpp"
#include "runtime/report/layout.hpp"

namespace conjux {
namespace {

// prior.sd, prior_sd and PriorSD have the same key.
std::string make_name_key(std::string_view name) {
  std::string key = data::fold_case(name);
  std::erase_if(key, [](char c) { return c == '.' || c == '_' || c == '-' || c == ' '; });
  return key;
}

// Whether two keys differ by at most one typing error. Short names, digits and first letters distinguish variables
// on purpose, as in tau and tan, dose1 and dose2, or height and weight.
bool is_near_miss(std::string_view a, std::string_view b) {
  constexpr std::size_t kMinLength = 5;
  if (a == b) return true;
  if (std::max(a.size(), b.size()) < kMinLength || !b.starts_with(a.substr(0, 1))) return false;
  const auto prefix_length = static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
  a.remove_prefix(prefix_length);
  b.remove_prefix(prefix_length);
  while (!a.empty() && !b.empty() && a.back() == b.back()) {
    a.remove_suffix(1);
    b.remove_suffix(1);
  }
  if (std::ranges::any_of(a, data::is_digit) || std::ranges::any_of(b, data::is_digit)) return false;
  const bool is_transposition = a.size() == 2 && b.size() == 2 && a[0] == b[1] && a[1] == b[0];
  return is_transposition || (a.size() <= 1 && b.size() <= 1);
}

// The names that the distribution of some other variable depends on.
std::set<std::string> collect_parent_names(const syntax::Program& program) {
  std::multimap<std::string_view, const syntax::Expression*> formulas;
  std::vector<std::pair<const syntax::Expression*, std::string_view>> pending;  // with the name on the left
  for (const syntax::Statement& statement : program.statements) {
    const std::string& target = get_indexed_base(statement.target).name;
    if (statement.is_stochastic) {
      pending.emplace_back(&statement.value, target);
    } else {
      formulas.emplace(target, &statement.value);
    }
  }
  std::set<std::string> names;
  while (!pending.empty()) {
    const auto [e, target] = pending.back();
    pending.pop_back();
    for (const syntax::Expression& child : e->children) pending.emplace_back(&child, target);
    if (e->kind != syntax::Kind::Name || e->name == target || !names.insert(e->name).second) continue;
    for (auto [formula, end] = formulas.equal_range(e->name); formula != end; ++formula)
      pending.emplace_back(formula->second, target);
  }
  return names;
}

}  // namespace

std::vector<std::string> check_unused_names(const syntax::Program& program, const DataSet& supplied,
                                            std::span<const UnusedName> unused_names) {
  if (unused_names.empty()) return {};
  const bool is_bugs = program.dialect == syntax::Dialect::Bugs;
  // The names without which the model still runs.
  NameLocations optional_names = collect_stochastic_names(program.statements);
  const std::size_t stochastic_count = optional_names.size();
  NameLocations simulated = collect_stochastic_names(program.data_block);
  simulated.merge(collect_derived_names(program.data_block));
  std::erase_if(optional_names,
                [&](const auto& entry) { return supplied.contains(entry.first) || simulated.contains(entry.first); });
  const bool has_observations = optional_names.size() < stochastic_count;
  std::set<std::string> parameter_names = collect_parent_names(program);
  for (const syntax::DataDeclaration& declaration : program.data) {
    parameter_names.erase(declaration.name);
    optional_names.erase(declaration.name);
    if (declaration.value && !supplied.contains(declaration.name))
      optional_names.emplace(declaration.name, declaration.span);
  }
  std::vector<std::string> unused_keys;
  for (const UnusedName& unused : unused_names) unused_keys.push_back(make_name_key(unused.name));
  std::vector<std::string> warnings;
  for (const auto& [name, location] : optional_names) {
    const std::string key = make_name_key(name);
    const auto match = std::ranges::find_if(unused_keys, [&](const auto& other) { return is_near_miss(key, other); });
    if (match == unused_keys.end()) continue;
    const UnusedName& unused = unused_names[match - unused_keys.begin()];
    const std::string cause = fmt::format("{} has {}, which the model does not use, and no '{}'", unused.origin,
                                          data::quote_for_message(unused.name), name);
    if (!parameter_names.contains(name)) {
      throw Error(location, cause, "If they are the same variable, spell them alike. Otherwise rename one of them.");
    }
    if (is_bugs)
      warnings.push_back(fmt::format("{}, so {} is estimated. If it is data, spell them alike.", cause, name));
  }
  if (is_bugs && !has_observations && stochastic_count > 0) {
    std::vector<std::string> names;
    for (const UnusedName& unused : unused_names) names.push_back(unused.name);
    warnings.push_back(
        fmt::format("no variable left of '~' has data, so the result is the prior. Unused in the data: {}.",
                    format_name_list(names)));
  }
  return warnings;
}

}  // namespace conjux
