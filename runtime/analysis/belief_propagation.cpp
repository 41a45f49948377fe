#include "runtime/analysis/belief_propagation.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

#include "runtime/expr/context.hpp"
#include "runtime/expr/expr.hpp"
#include "runtime/math/kernels.hpp"

namespace conjux {
namespace {

// Potentials scaled to at most 1 in each row, and the log of the total scale factor.
class ScaledPotentials {
 public:
  void assign(PotentialTables log_potentials, std::size_t row_count) {
    static const Kernel kMax = get_kernel(Op::Max, 0);
    static const Kernel kSubtract = get_kernel(Op::Sub, 0);
    static const Kernel kExp = get_kernel(Op::Exp, 0);
    stride_ = pad_to_lanes(row_count);
    values_.resize((log_potentials.size() + 1) * stride_);
    double* const row_max = &values_[log_potentials.size() * stride_];
    std::fill_n(row_max, stride_, -1e300);
    for (std::size_t k = 0; k < log_potentials.size(); ++k) {
      std::copy_n(log_potentials[k], row_count, get_column(k));
      kMax(row_max, row_max, get_column(k), row_max, row_count);
    }
    for (std::size_t k = 0; k < log_potentials.size(); ++k)
      kSubtract(get_column(k), get_column(k), row_max, row_max, row_count);
    kExp(get_column(0), get_column(0), row_max, row_max, log_potentials.size() * stride_);
    log_scale_ = sum(row_max, row_count);
  }

  double* get_column(std::size_t k) { return &values_[k * stride_]; }
  double& operator()(std::size_t k, std::size_t row) { return values_[k * stride_ + row]; }
  [[nodiscard]] double get_log_scale() const { return log_scale_; }

 private:
  std::vector<double> values_;
  std::size_t stride_ = 0;
  double log_scale_ = 0;
};

// After the upward pass, nodes(k, c) is the unnormalised mass of the subtree of c, given that c has value k.
struct Messages {
  ScaledPotentials nodes;
  ScaledPotentials edges;
  bool shares_edge_potentials = false;
  double log_normaliser = 0;

  double get_edge_potential(std::size_t pair, Position edge) { return edges(pair, shares_edge_potentials ? 0 : edge); }

  // A compile-time value count lets the compiler keep the loops in registers.
  template <std::size_t kStaticValueCount>
  void propagate_upward(const ForestStructure& structure) {
    constexpr double kRescaleThreshold = 1e-60;
    const std::size_t value_count = kStaticValueCount > 0 ? kStaticValueCount : structure.value_count;
    double product = 1;
    for (const auto& [element, parent, edge] : structure.nodes) {
      double total = 0;
      for (std::size_t j = 0; j < value_count; ++j) total += nodes(j, element);
      if (total < kRescaleThreshold || total > 1 / kRescaleThreshold) {
        log_normaliser += std::log(total);
        for (std::size_t j = 0; j < value_count && total > 0; ++j) nodes(j, element) /= total;
        total = 1;
      }
      if (parent == kInvalidIndex) {
        product *= total;
        if (product < kRescaleThreshold || product > 1 / kRescaleThreshold)
          log_normaliser += std::log(std::exchange(product, 1));
        continue;
      }
      double largest = 0;
      for (std::size_t k = 0; k < value_count; ++k) {
        double message = 0;
        for (std::size_t j = 0; j < value_count; ++j)
          message += nodes(j, element) * get_edge_potential(j * value_count + k, edge);
        largest = std::max(largest, nodes(k, parent) *= message);
      }
      if (largest < kRescaleThreshold * kRescaleThreshold && largest > 0) {
        log_normaliser += std::log(largest);
        for (std::size_t k = 0; k < value_count; ++k) nodes(k, parent) /= largest;
      }
    }
    log_normaliser += std::log(product);
  }
};

Messages& run_upward_pass(const ForestStructure& structure, PotentialTables tables) {
  auto& messages = get_thread_workspace<Messages>();
  const std::size_t value_count = structure.value_count;
  messages.nodes.assign(tables.first(value_count), structure.table_sizes[0]);
  messages.edges.assign(tables.subspan(value_count, value_count * value_count), structure.table_sizes[value_count]);
  messages.shares_edge_potentials = structure.table_sizes[value_count] == 1;
  const auto edge_multiplicity =
      messages.shares_edge_potentials
          ? std::ranges::count_if(structure.nodes, [](const auto& node) { return node.parent != kInvalidIndex; })
          : 1;
  messages.log_normaliser =
      messages.nodes.get_log_scale() + static_cast<double>(edge_multiplicity) * messages.edges.get_log_scale();
  value_count == 2   ? messages.propagate_upward<2>(structure)
  : value_count == 3 ? messages.propagate_upward<3>(structure)
                     : messages.propagate_upward<0>(structure);
  return messages;
}

}  // namespace

double compute_log_normaliser(const ForestStructure& structure, PotentialTables tables) {
  return run_upward_pass(structure, tables).log_normaliser;
}

void compute_marginals(const ForestStructure& structure, PotentialTables tables, double* out) {
  Messages& messages = run_upward_pass(structure, tables);
  const std::size_t value_count = structure.value_count;
  const std::size_t node_count = structure.table_sizes[0];
  double* const edge_marginals = out + value_count * node_count;
  std::fill_n(out, std::accumulate(structure.table_sizes.begin(), structure.table_sizes.end(), std::size_t{0}), 0);
  for (const auto& node : structure.nodes | std::views::reverse) {
    const bool is_root = node.parent == kInvalidIndex;
    for (std::size_t k = 0; k < (is_root ? 1 : value_count); ++k) {
      const auto compute_weight = [&](std::size_t j) {
        return messages.nodes(j, node.element) *
               (is_root ? 1 : messages.get_edge_potential(j * value_count + k, node.edge));
      };
      double total = 0;
      for (std::size_t j = 0; j < value_count; ++j) total += compute_weight(j);
      if (!(total > 0)) continue;
      const double scale = (is_root ? 1 : out[k * node_count + node.parent]) / total;
      for (std::size_t j = 0; j < value_count; ++j) {
        out[j * node_count + node.element] += scale * compute_weight(j);
        if (!is_root)
          edge_marginals[(j * value_count + k) * structure.table_sizes[value_count] +
                         (messages.shares_edge_potentials ? 0 : node.edge)] += scale * compute_weight(j);
      }
    }
  }
}

void sample_forest(const ForestStructure& structure, PotentialTables tables, const double* uniforms, double* out) {
  Messages& messages = run_upward_pass(structure, tables);
  const std::size_t value_count = structure.value_count;
  if (!std::isfinite(messages.log_normaliser)) {
    std::fill_n(out, structure.table_sizes[0], kNaN);
    return;
  }
  for (const auto& node : structure.nodes | std::views::reverse) {
    const bool is_root = node.parent == kInvalidIndex;
    const auto parent_value = is_root ? 0 : static_cast<std::size_t>(out[node.parent]);
    double cumulative = 0;
    for (std::size_t j = 0; j < value_count; ++j) {
      double& weight = messages.nodes(j, node.element);
      weight = cumulative +=
          weight * (is_root ? 1 : messages.get_edge_potential(j * value_count + parent_value, node.edge));
    }
    std::size_t value = 0;
    for (std::size_t j = 0; j + 1 < value_count; ++j)
      value += messages.nodes(j, node.element) < uniforms[node.element] * cumulative ? 1 : 0;
    out[node.element] = static_cast<double>(value);
  }
}

}  // namespace conjux
