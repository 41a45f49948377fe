#include "runtime/problem/missing_elements.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>
#include <string>
#include <utility>

#include "lang/error.hpp"
#include "runtime/expr/scan.hpp"

namespace conjux {
namespace {

std::span<const double> get_constant_rows(const Expr& constant) {
  return {constant->values.data(), constant->row_count};
}

bool has_missing_element(const Variable& variable) {
  const auto is_nan_constant = [](const Expr& e) {
    return e.is_constant() && std::ranges::any_of(get_constant_rows(e), [](double x) { return std::isnan(x); });
  };
  const auto is_storage = [](const Expr& e) {
    return e.is_constant() || e->kind == Kind::Gather || e->kind == Kind::Concat;
  };
  return variable.defined.indices.size() < get_shape_size(variable.shape) ||
         std::ranges::any_of(collect_nodes(variable.defined.values, is_storage), is_nan_constant);
}

void append_missing_elements(std::span<const Expr> roots, std::vector<MissingElement>& elements) {
  for (const Expr& e : collect_nodes(roots)) {
    if (e->kind == Kind::Scan) {
      const Expr body = instantiate_body(e, e->args);
      append_missing_elements({&body, 1}, elements);
    }
    if (!e.is_constant()) continue;
    for (const double value : get_constant_rows(e)) {
      if (const auto missing = decode_missing_element(value)) elements.push_back(*missing);
    }
  }
}

// The values of `variable`, with each missing one copied from a neighbour. Neighbours along the first dimension are
// preferred, which keeps a row such as p[k, :] a simplex.
std::vector<double> fill_from_neighbours(const Variable& variable) {
  constexpr double kDefaultValue = 0.5;  // valid as a location, a scale and a probability
  const std::size_t size = get_shape_size(variable.shape);
  std::vector<double> values(size, kNaN);
  const auto& [defined_values, defined_indices] = variable.defined;
  for (std::size_t i = 0; defined_values.is_constant() && i < defined_indices.size(); ++i)
    values[defined_indices[i]] = defined_values.at(i);
  for (const std::size_t stride : {variable.shape.empty() ? 1 : size / variable.shape[0], 1UZ}) {
    for (std::size_t i = stride; i < size; ++i) {
      if (std::isnan(values[i])) values[i] = values[i - stride];
    }
    for (std::size_t i = size - stride; i-- > 0;) {
      if (std::isnan(values[i])) values[i] = values[i + stride];
    }
  }
  std::ranges::replace_if(values, [](double x) { return std::isnan(x); }, kDefaultValue);
  return values;
}

// Appends the expressions in `e` that index the variable `name` with a latent index.
void append_sampled_references(const Model& model, const syntax::Expression& e, const std::string& name,
                               std::vector<Span>& references) {
  const auto is_sampled = [&](const syntax::Expression& index) {
    return std::ranges::any_of(model.sampled_indices,
                               [&](const SampledIndex& sampled) { return is_span_within(sampled.span, index.span); });
  };
  if (e.kind == syntax::Kind::Index && e.children[0].name == name && std::ranges::any_of(e.children, is_sampled))
    references.push_back(e.span);
  for (const syntax::Expression& child : e.children) append_sampled_references(model, child, name, references);
}

Span locate_sampled_reference(const Model& model, const Variable& variable, const Span& statement) {
  std::vector<Span> references;
  for (const syntax::Statement& candidate : model.program->statements)
    append_sampled_references(model, candidate.value, variable.name, references);
  for (const Span& reference : references) {
    if (is_span_within(reference, statement)) return reference;
  }
  return references.empty() ? variable.span : references[0];
}

}  // namespace

bool is_span_within(const Span& inner, const Span& outer) {
  return inner.source == outer.source && inner.begin >= outer.begin && inner.end <= outer.end;
}

MissingElements::MissingElements(const Problem& problem) : model_(problem.model) {
  if (model_.sampled_indices.empty() || std::ranges::none_of(model_.variables, has_missing_element)) return;
  std::vector<Expr> roots;
  for (const Variable& variable : model_.variables) roots.push_back(variable.defined.values);
  for (const Relation& relation : model_.relations) roots.push_back(relation.build_log_density());
  append_missing_elements(roots, elements_);
  std::ranges::sort(elements_);
  elements_.erase(std::ranges::unique(elements_).begin(), elements_.end());
  std::vector<double> values;
  for (std::size_t k = 0; k < elements_.size(); ++k) {
    const auto [variable, element] = elements_[k];
    if (k == 0 || variable != elements_[k - 1].variable) values = fill_from_neighbours(model_.variables[variable]);
    fill_values_.push_back(values[element]);
  }
}

Expr MissingElements::patch_constant(const Expr& constant, std::size_t probe_count, double probe_value) const {
  const std::span<const double> rows = get_constant_rows(constant);
  std::vector<double> values;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto missing = decode_missing_element(rows[i]);
    const auto match = missing ? std::ranges::lower_bound(elements_, *missing) : elements_.end();
    if (match == elements_.end()) continue;
    if (values.empty()) values.assign(rows.begin(), rows.end());
    const auto k = static_cast<std::size_t>(match - elements_.begin());
    values[i] = k < probe_count ? probe_value : fill_values_[k];
  }
  return values.empty() ? constant : make_constant(std::move(values));
}

std::optional<Expr> MissingElements::patch_arguments(const Expr& e, std::size_t probe_count, double probe_value) const {
  if (elements_.empty()) return std::nullopt;
  std::vector<Expr> args = e->args;
  for (Expr& arg : args) {
    if (arg.is_constant()) arg = patch_constant(arg, probe_count, probe_value);
  }
  if (args == e->args) return std::nullopt;
  Expr patched = rebuild_node(e, args);
  if (e->kind != Kind::Select || patched != args[1]) return patched;
  // Equal branches simplify to one, but an index that is out of bounds must still give NaN.
  const Expr offset = e[0] - e->first;
  return if_else(less_equal(0, offset) * less(offset, static_cast<double>(args.size() - 1)), patched, kNaN);
}

Rewriter MissingElements::make_patch(std::size_t probe_count, double probe_value) const {
  return Rewriter([this, probe_count, probe_value](const Expr& e, Rewriter& rewrite) -> std::optional<Expr> {
    if (e->kind == Kind::Scan) return make_scan(rewrite(instantiate_body(e, e->args)), e->row_count);
    return patch_arguments(e, probe_count, probe_value).transform(std::ref(rewrite));
  });
}

void MissingElements::reject_first_dependency(const std::function<bool(std::size_t)>& depends_on_first,
                                              const Span& statement) const {
  const auto counts = std::views::iota(1UZ, size());
  const auto first = std::ranges::partition_point(counts, std::not_fn(depends_on_first));
  const MissingElement& missing = elements_[static_cast<std::size_t>(first - counts.begin())];
  const Variable& variable = model_.variables[missing.variable];
  throw Error(
      locate_sampled_reference(model_, variable, statement),
      fmt::format("this can select {}, which is missing or undefined", variable.format_element_name(missing.element)),
      "Give that element a value or a distribution, give that index zero prior probability, or guard the "
      "element with `if`.");
}

}  // namespace conjux
