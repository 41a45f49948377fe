#include "runtime/analysis/independent_parts.hpp"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>

namespace conjux {

JointDensity IndependentParts::select_part(const JointDensity& joint, std::size_t part) const {
  if (count == 1) return joint;
  const auto find_members = [part](const IndexList& parts, std::size_t offset, std::size_t size) {
    return IndexList::find_all(size, [&](std::size_t i) { return parts[offset + i] == static_cast<Position>(part); });
  };
  JointDensity result;
  std::size_t offset = 0;
  for (const LatentVariable& latent : joint.latents) {
    const IndexList indices = find_members(element_parts, offset, latent.elements.size());
    offset += latent.elements.size();
    if (!indices.empty()) result.latents.push_back(latent.select_elements(indices));
  }
  for (std::size_t k = 0; k < joint.factors.size(); ++k) {
    const Factor& factor = joint.factors[k];
    const IndexList rows = find_members(row_parts[k], 0, factor.row_count);
    if (!rows.empty()) result.factors.push_back(rows.size() == factor.row_count ? factor : factor.select_rows(rows));
  }
  return result;
}

IndependentParts find_independent_parts(const JointDensity& joint, std::size_t max_count) {
  IndependentParts parts{.elements = collect_elements(joint.latents)};
  ElementSet target(parts.elements);
  boost::disjoint_sets_with_storage<> sets(target.size());
  std::size_t set_count = target.size();
  const auto merge_sets = [&](std::size_t a, std::size_t b) {
    if (sets.find_set(a) == sets.find_set(b)) return;
    sets.union_set(a, b);
    --set_count;
  };
  std::size_t offset = 0;
  for (const LatentVariable& latent : joint.latents) {
    for (std::size_t i = 1; i < latent.elements.size() && !latent.is_elementwise(); ++i) merge_sets(offset, offset + i);
    offset += latent.elements.size();
  }

  // One element of each row identifies its part. Later factors are the likelihood, which usually connects everything.
  std::vector<IndexList> row_elements(joint.factors.size());
  for (std::size_t k = joint.factors.size(); k-- > 0 && set_count > 1;) {
    const Factor& factor = joint.factors[k];
    const Incidence incidence = target.compute_incidence(factor.value, factor.row_count);
    for (const Position index : incidence.shared) merge_sets(incidence.shared[0], index);
    row_elements[k] = IndexList::generate(factor.row_count, [&](std::size_t row) {
      const std::span<const Position> indices = incidence.get_row_indices(row);
      const Position first = !incidence.shared.empty() ? incidence.shared[0] : indices.empty() ? 0 : indices[0];
      for (const Position index : indices) merge_sets(first, index);
      return first;
    });
  }

  parts.count = std::min(set_count, max_count);
  std::vector<Position> root_parts(target.size(), kInvalidIndex);
  std::size_t root_count = 0;
  parts.element_parts = IndexList::generate(target.size(), [&](std::size_t i) {
    Position& part = root_parts[sets.find_set(i)];
    if (part == kInvalidIndex) part = static_cast<Position>(root_count++ % max_count);
    return part;
  });
  for (std::size_t k = 0; k < joint.factors.size(); ++k) {
    parts.row_parts.push_back(parts.count <= 1 ? IndexList::make_repeated(0, joint.factors[k].row_count)
                                               : parts.element_parts.take(row_elements[k]));
  }
  return parts;
}

}  // namespace conjux
