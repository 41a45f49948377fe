#include "runtime/analysis/sum_constraints.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/analysis/affine.hpp"

namespace conjux {
namespace {

struct Pivots {
  std::vector<Position> rows;
  std::vector<Position> elements;
  std::vector<double> coefficients;
};

// Rows that can be solved simultaneously, each for an element that none of the others reads.
Pivots choose_pivots(const JointDensity& joint, const Factor& difference, const DependencyGraph& graph) {
  std::vector<LatentVariable> elementwise = joint.latents;
  std::erase_if(elementwise, [](const LatentVariable& latent) { return !latent.is_elementwise(); });
  ElementSet target(collect_elements(elementwise));
  const std::optional<AffineForm> form = AffineAnalyser(target)(difference.value, difference.row_count);
  if (!form) return {};
  std::vector<std::map<Position, double>> row_coefficients(difference.row_count);
  for (const auto& [coefficient, rows, columns] : form->jacobian) {
    if (!coefficient.is_constant()) return {};
    for (std::size_t i = 0; i < rows.size(); ++i)
      row_coefficients[rows[i]][target.get_elements()[columns[i]]] += coefficient.at(i);
  }
  Pivots pivots;
  std::vector<bool> touched(target.size());
  for (std::size_t row = 0; row < row_coefficients.size(); ++row) {
    std::pair<Position, double> best{kInvalidIndex, 0};
    bool best_is_real = false;
    bool overlaps = false;
    for (const auto& [element, entry_coefficient] : row_coefficients[row]) {
      overlaps |= touched[target.find_index(element)];
      const bool is_real = !graph.find_relation(element)->distribution.get_family().is_discrete();
      if (entry_coefficient == 0 || (!is_real && (best_is_real || std::abs(entry_coefficient) != 1))) continue;
      best = {element, entry_coefficient};
      best_is_real = is_real;
    }
    if (overlaps || best.first == kInvalidIndex) continue;
    for (const auto& entry : row_coefficients[row]) touched[target.find_index(entry.first)] = true;
    pivots.rows.push_back(static_cast<Position>(row));
    pivots.elements.push_back(best.first);
    pivots.coefficients.push_back(best.second);
  }
  return pivots;
}

// The pivots are no longer latent variables, so their supports become conditions.
void remove_latents(JointDensity& joint, ElementSet& pivots, const IndexedValues& solved,
                    const DependencyGraph& graph) {
  std::vector<LatentVariable> kept;
  for (const LatentVariable& latent : joint.latents) {
    const auto is_pivot = [&](std::size_t i) { return pivots.find_index(latent.elements[i]) != kInvalidIndex; };
    const IndexList removed_indices = IndexList::find_all(latent.elements.size(), is_pivot);
    if (removed_indices.size() < latent.elements.size())
      kept.push_back(latent.select_elements(IndexList::find_all(latent.elements.size(), std::not_fn(is_pivot))));
    if (removed_indices.empty()) continue;
    const LatentVariable removed = latent.select_elements(removed_indices);
    const Expr value = make_load(removed.elements);
    std::vector<Expr> conditions{less_equal(removed.support.lower, value), less_equal(value, removed.support.upper)};
    if (removed.is_discrete() && !graph.compute_range(solved.values).is_integer)
      conditions.push_back(less_equal(value, floor(value)));
    for (const Expr& holds : conditions) joint.factors.emplace_back(log(holds), removed_indices.size(), latent.span);
  }
  joint.latents = std::move(kept);
}

}  // namespace

void substitute_solution(JointDensity& joint, const IndexedValues& solved, std::vector<Factor>& differences) {
  Rewriter rewrite = make_substitution({solved});
  for (auto* factors : {&joint.factors, &differences}) {
    for (Factor& factor : *factors) {
      const bool is_likelihood = factor.is_likelihood;
      factor = {rewrite(factor.value), factor.row_count, factor.span};
      factor.is_likelihood = is_likelihood;
    }
  }
  for (LatentVariable& latent : joint.latents) {
    latent.support = {rewrite(latent.support.lower), rewrite(latent.support.upper)};
    if (latent.prior) latent.prior = transform_expressions(*latent.prior, std::ref(rewrite));
  }
  for (IndexedValues& piece : joint.determined) piece.values = rewrite(piece.values);
  joint.determined.push_back(solved);
}

std::vector<IndexedValues> remove_zero_components(std::vector<Relation>& relations, const Model& model) {
  std::vector<IndexedValues> fixed;
  std::vector<Relation> kept;
  for (const Relation& relation : relations) {
    const Distribution* distribution = relation.distribution.get_single_branch();
    const bool is_latent_simplex = distribution != nullptr && distribution->family->domain == Domain::Simplex &&
                                   relation.status == ObservationStatus::Latent && distribution->arguments.size() == 1;
    if (!is_latent_simplex || !distribution->get_arguments()[0].is_constant() ||
        compute_constant_range(distribution->get_arguments()[0]).lower > 0) {
      kept.push_back(relation);
      continue;
    }
    const std::size_t width = relation.get_width();
    const Expr present =
        broadcast_array(distribution->arguments[0].with_values(less(0, distribution->get_arguments()[0])),
                        relation.row_count, relation.value.shape);
    for (const IndexList& rows :
         partition_rows(compute_block_classes(compute_row_classes({&present, 1}, relation.row_count * width), width))) {
      Relation part = take_rows(relation, rows);
      const auto select_components = [&](double is_present) {
        return IndexList::find_all(width, [&](std::size_t j) { return present.at(rows[0] * width + j) == is_present; });
      };
      const auto select_elements = [&](const IndexList& columns) {
        return part.elements.take(IndexList::generate(part.row_count * columns.size(), [&](std::size_t i) {
          return i / columns.size() * width + columns[i % columns.size()];
        }));
      };
      const Position address = model.variables[relation.variable].address;
      const IndexList present_components = select_components(1);
      if (present_components.size() < width)
        fixed.push_back({0, select_elements(select_components(0)).add_offset(address)});
      if (present_components.size() == 1) {
        fixed.push_back({1, select_elements(present_components).add_offset(address)});
        continue;
      }
      part.elements = select_elements(present_components);
      for (Array* array : {&part.value, part.distribution.branches[0].arguments.data()})
        *array = take_elements(*array, present_components, {present_components.size()});
      kept.push_back(std::move(part));
    }
  }
  relations = std::move(kept);
  return fixed;
}

void impose_sum_constraints(JointDensity& joint, std::vector<Factor> differences, const DependencyGraph& graph) {
  while (!differences.empty()) {
    const Factor difference = std::move(differences.back());
    differences.pop_back();
    const Pivots pivots = choose_pivots(joint, difference, graph);
    if (pivots.rows.empty()) {
      joint.factors.emplace_back(log(less_equal(abs(difference.value), 1e-9)), difference.row_count, difference.span);
      continue;
    }
    const IndexList rows(pivots.rows);
    ElementSet target{IndexList(pivots.elements)};
    const Expr coefficients = make_constant(pivots.coefficients);
    const IndexedValues solved{
        (-1 / coefficients) * make_substitution({{0, target.get_elements()}})(take(difference.value, rows)),
        target.get_elements()};
    const IndexLookup solved_rows(rows);
    const IndexList remaining_rows = IndexList::find_all(
        difference.row_count, [&](std::size_t i) { return solved_rows(static_cast<Position>(i)) == kInvalidIndex; });
    if (!remaining_rows.empty()) differences.push_back(difference.select_rows(remaining_rows));

    remove_latents(joint, target, solved, graph);
    joint.factors.emplace_back(-log(abs(coefficients)), rows.size(), difference.span);
    substitute_solution(joint, solved, differences);
  }
}

}  // namespace conjux
