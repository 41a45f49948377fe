#include "runtime/analysis/discrete_forest.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "runtime/analysis/belief_propagation.hpp"
#include "runtime/analysis/enumeration_weights.hpp"
#include "runtime/analysis/evaluation_cost.hpp"
#include "runtime/expr/block_function.hpp"
#include "runtime/types/tuning/marginalisation.hpp"

namespace conjux {
namespace {

using FactorRows = ForestLayout::FactorRows;
using EdgeMap = ForestLayout::EdgeMap;

bool classify_rows(const Factor& factor, ElementSet& target, std::vector<FactorRows>& unary,
                   std::vector<FactorRows>& pairwise) {
  const Incidence incidence = target.compute_incidence(factor.value, factor.row_count);
  std::array<std::vector<Position>, 2> endpoints;
  const IndexList counts = IndexList::generate(factor.row_count, [&](std::size_t row) {
    std::vector<Position> indices = incidence.shared;
    indices.insert(indices.end(), incidence.get_row_indices(row).begin(), incidence.get_row_indices(row).end());
    endpoints[0].push_back(*std::min_element(indices.begin(), indices.end()));
    endpoints[1].push_back(*std::max_element(indices.begin(), indices.end()));
    return indices.size();
  });
  if (counts.get_max() > 2) return false;
  const IndexList low(std::move(endpoints[0]));
  const IndexList high(std::move(endpoints[1]));
  for (const IndexList& rows : partition_rows(counts))
    (counts[rows[0]] == 1 ? unary : pairwise).push_back({factor.select_rows(rows), low.take(rows), high.take(rows)});
  return true;
}

// Each tree is rooted at its last element, so that in a chain the earlier element is always the child.
std::optional<std::vector<ForestStructure::Node>> order_nodes(std::size_t element_count, const EdgeMap& edges) {
  std::vector<std::vector<std::pair<Position, Position>>> neighbours(element_count);
  for (const auto& [endpoints, edge] : edges) {
    neighbours[endpoints.first].emplace_back(endpoints.second, edge);
    neighbours[endpoints.second].emplace_back(endpoints.first, edge);
  }
  std::vector<ForestStructure::Node> nodes;
  std::vector<bool> visited(element_count);
  for (std::size_t root = element_count; root-- > 0;) {
    if (visited[root]) continue;
    visited[root] = true;
    nodes.push_back({static_cast<Position>(root), kInvalidIndex, kInvalidIndex});
    for (std::size_t next = nodes.size() - 1; next < nodes.size(); ++next) {
      const ForestStructure::Node node = nodes[next];
      for (const auto& [other, edge] : neighbours[node.element]) {
        if (edge == node.edge) continue;
        if (visited[other]) return std::nullopt;
        visited[other] = true;
        nodes.push_back({other, node.element, edge});
      }
    }
  }
  std::reverse(nodes.begin(), nodes.end());
  return nodes;
}

// One pass of belief propagation. Potentials that differ from edge to edge must each be exponentiated.
double estimate_pass_cost_ns(std::size_t node_count, double value_count, bool shares_edge_potentials) {
  return static_cast<double>(node_count) *
         (4 + 3 * value_count + value_count * value_count * (shares_edge_potentials ? 1 : 3));
}

BlockFunction make_forest_function(const std::shared_ptr<const ForestStructure>& structure, std::string name,
                                   std::size_t output_count, double pass_count) {
  BlockFunction function{std::move(name), structure.get(), structure->table_sizes, output_count};
  function.cost_ns =
      pass_count * estimate_pass_cost_ns(structure->nodes.size(), static_cast<double>(structure->value_count),
                                         structure->table_sizes.back() == 1);
  return function;
}

std::vector<Column> collect_row_columns(std::span<const FactorRows> groups) {
  std::vector<Column> columns;
  for (const FactorRows& rows : groups) columns.push_back({rows.factor.value, rows.factor.row_count});
  return columns;
}

// Whether the rows of each pairwise factor differ only in the elements that they read.
bool has_shared_edge_potentials(const ForestLayout& layout) {
  ElementSet target(collect_elements(layout.latents));
  const auto is_column = [](const Expr& e) { return !e.is_uniform(); };
  return std::ranges::all_of(layout.pairwise, [&](const FactorRows& rows) {
    return std::ranges::all_of(collect_row_nodes({&rows.factor.value, 1}, is_column),
                               [&](const Expr& node) { return node->kind == Kind::Apply || target.is_read_by(node); });
  });
}

}  // namespace

std::expected<ForestLayout, Rejection> find_forest_layout(std::span<const LatentVariable> latents,
                                                          const JointDensity& joint) {
  Range range = kEmptyRange;
  for (const LatentVariable& latent : latents) range = range | latent.range;
  const Span& span = latents[0].span;
  if (!range.is_integer || !std::isfinite(range.upper - range.lower))
    return std::unexpected(Rejection{"its support is not finite", span});
  ElementSet target(collect_elements(latents));
  ForestLayout layout{.latents = {latents.begin(), latents.end()},
                      .first_value = std::ceil(range.lower),
                      .value_count = std::floor(range.upper) - std::ceil(range.lower) + 1};
  if (target.size() > 1) layout.factors = joint.select_factors_reading(target);
  for (const Factor& factor : layout.factors) {
    if (!classify_rows(factor, target, layout.unary, layout.pairwise))
      return std::unexpected(Rejection{"a term reads more than two of its elements", factor.span});
  }
  for (const FactorRows& rows : layout.pairwise) {
    for (std::size_t i = 0; i < rows.low.size(); ++i)
      layout.edges.emplace(std::pair(rows.low[i], rows.high[i]), layout.edges.size());
  }
  if (layout.edges.empty()) return std::unexpected(Rejection{"its elements are conditionally independent", span});
  auto nodes = order_nodes(target.size(), layout.edges);
  if (!nodes)
    return std::unexpected(Rejection{"the dependence among its elements has a cycle", layout.pairwise[0].factor.span});
  layout.nodes = std::move(*nodes);
  return layout;
}

CostEstimate estimate_forest_cost(const ForestLayout& layout, const EvaluationTuning& tuning) {
  const GraphCost unary = estimate_graph_cost(collect_row_columns(layout.unary), tuning);
  const GraphCost pairwise = estimate_graph_cost(collect_row_columns(layout.pairwise), tuning);
  const bool is_shared = has_shared_edge_potentials(layout);
  const double value_count = layout.value_count;
  const double pair_count = value_count * value_count;
  // Once the values are substituted, the selections among them fold away, and a few nodes of each table remain.
  const double node_count = (value_count + pair_count) * tuning.table_node_count;
  const double entry_count = value_count * static_cast<double>(layout.nodes.size()) +
                             pair_count * (is_shared ? 1 : static_cast<double>(layout.edges.size()));
  return {.setup_ns = tuning.node_rewrite_ns * (value_count * unary.node_count + pair_count * pairwise.node_count) +
                      tuning.node_cost_ns * pair_count * static_cast<double>(layout.edges.size()) +
                      tuning.node_compile_ns * node_count,
          .sweep_ns = 2 * estimate_pass_cost_ns(layout.nodes.size(), value_count, is_shared) +
                      tuning.node_cost_ns * node_count + tuning.entry_cost_ns * tuning.table_node_count * entry_count,
          .memory_bytes = tuning.node_memory_bytes * node_count + tuning.entry_memory_bytes * entry_count};
}

std::optional<DiscreteForest> DiscreteForest::try_build(std::span<const LatentVariable> latents,
                                                        const JointDensity& joint) {
  const auto layout = find_forest_layout(latents, joint);
  if (!layout ||
      find_budget_excess(estimate_forest_cost(*layout, kDefaultEvaluationTuning), kDefaultMarginalisationTuning.budget))
    return std::nullopt;
  auto forest = build(*layout);
  return forest ? std::optional(std::move(*forest)) : std::nullopt;
}

std::expected<DiscreteForest, Rejection> DiscreteForest::build(const ForestLayout& layout) {
  const EdgeMap& edges = layout.edges;
  DiscreteForest forest;
  forest.elements_ = collect_elements(layout.latents);
  forest.first_value_ = layout.first_value;
  forest.factors_ = layout.factors;
  const auto value_count = static_cast<std::size_t>(layout.value_count);
  ElementSet target(forest.elements_);
  std::vector<Position> child_of(edges.size());
  for (const auto& node : layout.nodes) {
    if (node.parent != kInvalidIndex) child_of[node.edge] = node.element;
  }

  const auto get_value = [&](std::size_t k) { return forest.first_value_ + static_cast<double>(k); };
  for (std::size_t k = 0; k < value_count; ++k) {
    std::vector<Column> support_indicators;
    for (const LatentVariable& latent : layout.latents) {
      support_indicators.push_back(
          {make_log_support_indicator(latent, get_value(k), IndexList::make_identity(latent.elements.size())),
           latent.elements.size()});
    }
    Rewriter substitute = make_substitution({{get_value(k), forest.elements_}});
    std::vector<IndexedValues> contributions;
    for (const FactorRows& rows : layout.unary) contributions.push_back({substitute(rows.factor.value), rows.low});
    forest.tables_.push_back(
        replace_nan_with_log_zero(scatter_add(contributions, target.size()) + concat(support_indicators)));
  }
  std::vector<std::vector<IndexedValues>> pairs(value_count * value_count);
  for (const FactorRows& rows : layout.pairwise) {
    const IndexList edge =
        IndexList::generate(rows.low.size(), [&](std::size_t i) { return edges.at({rows.low[i], rows.high[i]}); });
    for (std::size_t pair = 0; pair < pairs.size(); ++pair) {
      const std::optional<Expr> weight = target.replace_loads(rows.factor.value, [&](const IndexList& indices) {
        const auto is_child = [&](std::size_t i) { return indices[indices.size() == 1 ? 0 : i] == child_of[edge[i]]; };
        return forest.first_value_ + make_constant(IndexList::generate(edge.size(), [&](std::size_t i) {
                 return is_child(i) ? pair / value_count : pair % value_count;
               }));
      });
      if (!weight) return std::unexpected(Rejection{"a term combines its elements across rows", rows.factor.span});
      pairs[pair].push_back({*weight, edge});
    }
  }
  for (const auto& contributions : pairs)
    forest.tables_.push_back(replace_nan_with_log_zero(scatter_add(contributions, edges.size())));

  const auto edge_tables = std::span(forest.tables_).subspan(value_count);
  ForestStructure structure{layout.nodes, value_count, std::vector<std::size_t>(value_count, target.size())};
  structure.table_sizes.resize(forest.tables_.size(),
                               std::ranges::all_of(edge_tables, &Expr::is_uniform) ? 1 : edges.size());
  forest.structure_ = std::make_shared<const ForestStructure>(std::move(structure));
  return forest;
}

Expr DiscreteForest::make_log_normaliser() const {
  const std::size_t entry_count =
      std::accumulate(structure_->table_sizes.begin(), structure_->table_sizes.end(), std::size_t{0});
  BlockFunction backward = make_forest_function(structure_, "marginals", entry_count, 3);
  backward.run = [structure = structure_](PotentialTables tables, double* out) {
    compute_marginals(*structure, tables, out);
  };
  backward.is_opaque = true;
  BlockFunction forward = make_forest_function(structure_, "forward", 1, 1);
  forward.run = [structure = structure_](PotentialTables tables, double* out) {
    *out = conjux::compute_log_normaliser(*structure, tables);
  };
  forward.adjoint = [gradient_function = std::make_shared<const BlockFunction>(std::move(backward))](
                        const Expr& node, const Expr& adjoint, std::size_t k) {
    return adjoint * slice_argument_gradient(apply_blockwise(gradient_function, node->args, 1), node, k);
  };
  return apply_blockwise(std::make_shared<const BlockFunction>(std::move(forward)), tables_, 1);
}

Expr DiscreteForest::make_draw() const {
  BlockFunction function = make_forest_function(structure_, "sample", elements_.size(), 2);
  function.input_sizes.push_back(elements_.size());
  function.run = [structure = structure_](PotentialTables tables, double* out) {
    sample_forest(*structure, tables, tables.back(), out);
  };
  std::vector<Expr> args = tables_;
  args.push_back(make_uniform_draw(elements_.size()));
  return first_value_ + apply_blockwise(std::make_shared<const BlockFunction>(std::move(function)), std::move(args), 1);
}

}  // namespace conjux
