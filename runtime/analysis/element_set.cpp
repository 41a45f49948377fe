#include "runtime/analysis/element_set.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <numeric>
#include <utility>

#include "runtime/analysis/scan_dataflow.hpp"
#include "runtime/expr/block_function.hpp"
#include "runtime/expr/scan.hpp"
#include "runtime/platform/stack.hpp"
#include "runtime/types/tuning/expansion.hpp"

namespace conjux {
namespace {

using Indices = std::vector<Position>;

void sort_unique(Indices& indices, std::size_t from = 0) {
  if (indices.size() < from + 2) return;
  const auto first = indices.begin() + static_cast<std::ptrdiff_t>(from);
  if (!std::is_sorted(first, indices.end())) std::sort(first, indices.end());
  indices.erase(std::unique(first, indices.end()), indices.end());
}

void append(Indices& to, std::span<const Position> indices) { to.insert(to.end(), indices.begin(), indices.end()); }

// `add_row(row, indices)` appends the elements that the row reads.
template <class AddRow>
Incidence build_incidence(Indices shared, std::size_t row_count, AddRow add_row) {
  Incidence result{std::move(shared)};
  result.row_starts.reserve(row_count + 1);
  result.row_starts.push_back(0);
  for (std::size_t row = 0; row < row_count; ++row) {
    add_row(row, result.indices);
    sort_unique(result.indices, result.row_starts.back());
    result.row_starts.push_back(static_cast<Position>(result.indices.size()));
  }
  if (result.indices.empty()) result.row_starts = {};
  return result;
}

// An incidence of which `width` rows form one merged row. With width 0, all of it belongs to every row.
struct IncidencePart {
  const Incidence* incidence;
  std::size_t width;
};

Incidence merge_incidences(std::vector<IncidencePart> parts, std::size_t row_count) {
  Indices shared;
  for (const auto& [incidence, width] : parts) {
    append(shared, incidence->shared);
    if (width == 0 || row_count == 1) append(shared, incidence->indices);
  }
  sort_unique(shared);
  std::erase_if(parts, [&](const IncidencePart& part) {
    return part.width == 0 || row_count == 1 || part.incidence->indices.empty();
  });
  if (parts.empty()) return {shared};
  return build_incidence(shared, row_count, [&](std::size_t row, Indices& indices) {
    for (const auto& [incidence, width] : parts) {
      for (Position at = incidence->row_starts[row * width]; at < incidence->row_starts[(row + 1) * width]; ++at) {
        if (!std::binary_search(shared.begin(), shared.end(), incidence->indices[at]))
          indices.push_back(incidence->indices[at]);
      }
    }
  });
}

// The order in which to visit entries so that equal keys are adjacent, and where each key starts.
std::pair<Indices, Indices> sort_into_buckets(const IndexList& keys, std::size_t count) {
  Indices starts(count + 1, 0);
  for (std::size_t i = 0; i < keys.size(); ++i) ++starts[keys[i] + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Indices order(keys.size());
  Indices next = starts;
  for (std::size_t i = 0; i < keys.size(); ++i) order[next[keys[i]]++] = static_cast<Position>(i);
  return {std::move(order), std::move(starts)};
}

}  // namespace

IndexList ElementSet::find_load_indices(const Expr& load) const {
  if (load->index == elements_) return IndexList::make_identity(size());
  return IndexList::generate(load->row_count, [&](std::size_t i) { return find_index(load->index[i]); });
}

Incidence ElementSet::compute_group_incidence(const Expr& e, const IndexList& groups, std::size_t group_count) {
  const Incidence inner = compute_incidence(e, groups.size());
  const auto members = sort_into_buckets(groups, group_count);
  return build_incidence(inner.shared, group_count, [&](std::size_t group, Indices& indices) {
    for (Position at = members.second[group]; at < members.second[group + 1]; ++at)
      append(indices, inner.get_row_indices(members.first[at]));
  });
}

Incidence ElementSet::compute_leaf_incidence(const Expr& leaf) {
  if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return compute_leaf_incidence(leaf); });
  const IndexList& index = leaf->index;
  switch (leaf->kind) {
    case Kind::Load:
      return build_incidence({}, leaf->row_count, [&](std::size_t row, Indices& indices) {
        if (find_index(index[row]) != kInvalidIndex) indices.push_back(find_index(index[row]));
      });
    case Kind::Gather: {
      const Incidence inner = compute_incidence(leaf[0], leaf[0]->row_count);
      return build_incidence(inner.shared, leaf->row_count,
                             [&](std::size_t row, Indices& to) { append(to, inner.get_row_indices(index[row])); });
    }
    case Kind::Reduce:
      return compute_group_incidence(leaf[0], index, leaf->row_count);
    case Kind::DynamicGather: {  // the table alone: the selector is read by row
      const std::size_t group_count = leaf[1]->row_count / leaf->extent;
      const Incidence groups = compute_incidence(
          std::array{Array{leaf[1], {static_cast<std::size_t>(leaf->extent)}, group_count}}, group_count);
      return build_incidence(groups.shared, groups.indices.empty() ? 0 : leaf->row_count,
                             [&](std::size_t row, Indices& to) { append(to, groups.get_row_indices(index[row])); });
    }
    case Kind::ScatterAdd: {
      const std::size_t group_count = leaf->row_count / leaf->extent;
      const Incidence selectors = compute_group_incidence(leaf[0], index, group_count);
      const Incidence values = compute_group_incidence(leaf[1], index, group_count);
      const Incidence groups = merge_incidences({{&selectors, 1}, {&values, 1}}, group_count);
      return build_incidence(groups.shared, leaf->row_count, [&](std::size_t row, Indices& to) {
        append(to, groups.get_row_indices(row / leaf->extent));
      });
    }
    case Kind::Scan: {
      std::vector<Incidence> inputs;
      for (std::size_t k = 0; k < leaf->args.size(); ++k)
        inputs.push_back(compute_incidence(leaf[k], leaf->scan->get_input_size(k)));
      return propagate_incidence(leaf, inputs, is_exact_);
    }
    case Kind::Concat: {
      std::size_t next = 0;
      Incidence piece;
      Indices shared;
      Incidence result = build_incidence({}, leaf->row_count, [&](std::size_t row, Indices& indices) {
        if (static_cast<Position>(row) == index[next]) {
          piece = compute_incidence(leaf[next], leaf->get_segment_size(next));
          if (!is_exact_ && is_too_dense(piece.shared.size() * leaf->get_segment_size(next), leaf->row_count))
            append(shared, std::exchange(piece.shared, {}));
          ++next;
        }
        append(indices, piece.shared);
        append(indices, piece.get_row_indices(row - index[next - 1]));
      });
      sort_unique(shared);
      result.shared = std::move(shared);
      return result;
    }
    default: {
      std::vector<Array> inputs;
      for (std::size_t k = 0; k < leaf->args.size(); ++k) {
        inputs.push_back({leaf[k], {leaf->block_function->input_sizes[k]}, count_blocks(leaf)});
      }
      const Incidence blocks = compute_incidence(inputs, count_blocks(leaf));
      const std::size_t size = leaf->block_function->output_size;
      return build_incidence(blocks.shared, leaf->row_count,
                             [&](std::size_t row, Indices& to) { append(to, blocks.get_row_indices(row / size)); });
    }
  }
}

const Incidence& ElementSet::get_leaf_incidence(const Expr& leaf) {
  if (const auto cached = leaf_cache_.find(leaf); cached != leaf_cache_.end()) return cached->second;
  return leaf_cache_.emplace(leaf, compute_leaf_incidence(leaf)).first->second;
}

// Cached while it has few elements, so that each step of a recurrence does not traverse all earlier steps.
const Incidence* ElementSet::find_scalar_incidence(const Expr& e) {
  if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return find_scalar_incidence(e); });
  auto cached = scalar_cache_.find(e);
  if (cached == scalar_cache_.end()) {
    std::vector<IncidencePart> parts;
    for (std::size_t k = 0; k < e->args.size(); ++k) {
      const Expr& arg = e[k];
      if (!is_read_by(arg)) continue;
      parts.push_back({!e->reads_by_row(k)    ? &get_leaf_incidence(e)
                       : arg->reads_by_row(0) ? find_scalar_incidence(arg)
                                              : &get_leaf_incidence(arg),
                       0});
    }
    std::optional<Incidence> merged;
    if (std::ranges::count(parts, nullptr, &IncidencePart::incidence) == 0)
      merged = merge_incidences(std::move(parts), 1);
    cached =
        scalar_cache_
            .emplace(e, merged && merged->shared.size() <= kDefaultExpansionTuning.max_cached_elements ? merged
                                                                                                       : std::nullopt)
            .first;
  }
  return cached->second ? &*cached->second : nullptr;
}

Incidence ElementSet::compute_incidence(const Expr& e, std::size_t row_count) {
  std::vector<IncidencePart> parts;
  const auto should_descend = [&](const Expr& node) {
    if (!is_read_by(node)) return false;
    const Incidence* const scalar_incidence =
        node.is_uniform() && node->reads_by_row(0) ? find_scalar_incidence(node) : nullptr;
    if (scalar_incidence != nullptr) parts.push_back({scalar_incidence, 0});
    return scalar_incidence == nullptr;
  };
  for (const Expr& leaf : collect_row_leaves({&e, 1}, should_descend))
    parts.push_back({&get_leaf_incidence(leaf), leaf.is_uniform() ? 0U : 1U});
  return merge_incidences(std::move(parts), row_count);
}

Incidence ElementSet::compute_incidence(std::span<const Array> arrays, std::size_t row_count) {
  std::deque<Incidence> incidences;
  std::vector<IncidencePart> parts;
  for (const Array& array : arrays) {
    incidences.push_back(compute_incidence(array.cells, array.row_count * array.size()));
    parts.push_back({&incidences.back(), array.row_count == 1 ? 0 : array.size()});
  }
  return merge_incidences(std::move(parts), row_count);
}

IndexList ElementSet::find_reading_rows(const Expr& e, std::size_t row_count) {
  for (const Expr& leaf : collect_row_leaves({&e, 1}, get_read_predicate())) {
    if (leaf->kind == Kind::Load && find_load_indices(leaf).get_min() != kInvalidIndex)
      return IndexList::make_identity(row_count);
  }
  const Incidence result = compute_incidence(e, row_count);
  return IndexList::find_all(
      row_count, [&](std::size_t row) { return !result.shared.empty() || !result.get_row_indices(row).empty(); });
}

std::optional<IndexList> ElementSet::find_row_elements(const Expr& e, std::size_t row_count) {
  const std::vector<Expr> leaves = collect_row_leaves({&e, 1}, get_read_predicate());
  if (leaves.size() == 1 && leaves[0]->kind == Kind::Load && !leaves[0].is_uniform()) {
    const IndexList indices = find_load_indices(leaves[0]);
    return indices.get_min() == kInvalidIndex ? std::nullopt : std::optional(indices);
  }
  const Incidence result = compute_incidence(e, row_count);
  if (result.shared.size() == 1 && result.indices.empty()) return IndexList::make_repeated(result.shared[0], row_count);
  if (!result.shared.empty() || result.indices.size() != row_count) return std::nullopt;
  for (std::size_t row = 0; row < row_count; ++row) {
    if (result.get_row_indices(row).size() != 1) return std::nullopt;
  }
  return IndexList(result.indices);
}

std::optional<Expr> ElementSet::replace_loads(const Expr& e, const std::function<Expr(const IndexList&)>& make_value) {
  const std::vector<Expr> leaves = collect_row_leaves({&e, 1}, get_read_predicate());
  if (std::any_of(leaves.begin(), leaves.end(), [](const Expr& leaf) { return leaf->kind != Kind::Load; })) return {};
  return Rewriter([&](const Expr& node, Rewriter&) -> std::optional<Expr> {
    if (!is_read_by(node)) return node;
    if (node->kind != Kind::Load) return std::nullopt;
    const IndexList indices = find_load_indices(node);
    return indices.get_min() != kInvalidIndex ? make_value(indices)
                                              : if_else(less(make_constant(indices), 0), node, make_value(indices));
  })(e);
}

IndexList find_read_elements(std::span<const Expr> roots) {
  std::vector<IndexList> load_indices;
  for (const Expr& node : collect_nodes(roots)) {
    if (node->kind == Kind::Load) load_indices.push_back(node->index.get_stored_values());
  }
  if (load_indices.size() == 1 && load_indices[0].is_contiguous()) return load_indices[0];
  return load_indices.empty() ? IndexList() : find_unique(concatenate(load_indices)).values;
}

IndexList find_read_elements(std::span<const Column> columns) {
  std::vector<Expr> roots;
  for (const Column& column : columns) roots.push_back(column.values);
  return find_read_elements(roots);
}

std::vector<IndexList> colour_elements(ElementSet& target, std::span<const Column> tables) {
  if (target.size() == 1) return {IndexList::make_single(0)};
  Indices members;  // of all cliques: sets of elements that one row reads together
  Indices clique_ids;
  Indices isolated;
  Position clique_count = 0;
  const auto add_clique = [&](std::span<const Position> clique) {
    if (clique.size() < 2) return;
    append(members, clique);
    clique_ids.resize(members.size(), clique_count++);
  };
  for (const auto& [values, row_count] : tables) {
    if (target.find_row_elements(values, row_count)) continue;
    const Incidence result = target.compute_incidence(values, row_count);
    result.indices.empty() ? add_clique(result.shared) : append(isolated, result.shared);
    for (std::size_t row = 0; row < row_count && !result.indices.empty(); ++row)
      add_clique(result.get_row_indices(row));
  }
  if (members.empty() && isolated.empty()) return {IndexList::make_identity(target.size())};

  sort_unique(isolated);
  const auto [order, starts] = sort_into_buckets(IndexList(std::move(members)), target.size());
  std::vector<std::vector<std::uint64_t>> used_colours(clique_count);  // per clique, one bit per colour
  std::vector<std::uint64_t> taken_colours;
  Indices colours(target.size());
  for (std::size_t element = 0; element < target.size(); ++element) {
    if (std::binary_search(isolated.begin(), isolated.end(), static_cast<Position>(element))) {
      colours[element] = static_cast<Position>(target.size() + element);
      continue;
    }
    taken_colours.assign(1, 0);
    for (Position at = starts[element]; at < starts[element + 1]; ++at) {
      const auto& bits = used_colours[clique_ids[order[at]]];
      taken_colours.resize(std::max(taken_colours.size(), bits.size() + 1));
      for (std::size_t word = 0; word < bits.size(); ++word) taken_colours[word] |= bits[word];
    }
    std::size_t word = 0;
    while (~taken_colours[word] == 0) ++word;
    const int bit = std::countr_one(taken_colours[word]);
    colours[element] = static_cast<Position>(64 * word + bit);
    for (Position at = starts[element]; at < starts[element + 1]; ++at) {
      auto& bits = used_colours[clique_ids[order[at]]];
      bits.resize(std::max(bits.size(), word + 1));
      bits[word] |= std::uint64_t{1} << bit;
    }
  }
  return partition_rows(IndexList(std::move(colours)));
}

}  // namespace conjux
