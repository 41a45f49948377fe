#include "runtime/analysis/scan_dataflow.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <utility>

#include "runtime/expr/scan.hpp"

namespace conjux {
namespace {

// Sorted sets by id, with memoised unions: most steps of a recurrence read the same elements. Set 0 is empty.
class SetPool {
 public:
  [[nodiscard]] const std::vector<Position>& get_set(Position id) const { return sets_[id]; }
  [[nodiscard]] std::size_t get_entry_count() const { return entry_count_; }

  Position add_set(std::span<const Position> set) {
    if (set.empty()) return 0;
    if (!std::ranges::equal(set, sets_.back())) {
      sets_.emplace_back(set.begin(), set.end());
      entry_count_ += set.size();
    }
    return static_cast<Position>(sets_.size() - 1);
  }

  Position unite_sets(Position a, Position b) {
    if (a == b || a == 0 || b == 0) return std::max(a, b);
    const auto [index, is_new] = union_ids_.insert({a, b});
    if (!is_new) return unions_[index];
    std::vector<Position> both;
    std::ranges::set_union(sets_[a], sets_[b], std::back_inserter(both));
    return unions_.emplace_back(both.size() == sets_[a].size()   ? a
                                : both.size() == sets_[b].size() ? b
                                                                 : add_set(both));
  }

 private:
  std::vector<std::vector<Position>> sets_{{}};
  std::size_t entry_count_ = 0;
  IdMap<std::array<Position, 2>, ArrayHash> union_ids_;
  std::vector<Position> unions_;
};

Incidence share_all_elements(std::span<const Incidence> inputs) {
  std::vector<IndexList> parts;
  for (const Incidence& input : inputs) parts.insert(parts.end(), {IndexList(input.shared), IndexList(input.indices)});
  return {*find_unique(concatenate(parts)).values.to_vector()};
}

// The rows of each input that `rows` of the scan depend on.
std::vector<IndexList> find_needed_input_rows(const ScanSchedule& schedule, std::span<const IndexList> rows) {
  std::vector<bool> is_needed(schedule.get_slot_count());
  for (const IndexList& part : rows) {
    for (std::size_t i = 0; i < part.size(); ++i) is_needed[schedule.outputs[part[i]]] = true;
  }
  for (std::size_t i = schedule.instructions.size(); i-- > 0;) {
    if (!is_needed[schedule.get_input_slot_count() + i]) continue;
    for (const Position slot : schedule.get_operands(schedule.instructions[i])) is_needed[slot] = true;
  }
  std::vector<IndexList> input_rows;
  for (std::size_t k = 1; k < schedule.input_starts.size(); ++k) {
    const Position start = schedule.input_starts[k - 1];
    input_rows.push_back(
        IndexList::find_all(schedule.input_starts[k] - start, [&](std::size_t i) { return is_needed[start + i]; }));
  }
  return input_rows;
}

// `scan` with 0 in the input rows that `rows` do not need, unless that removes no load.
Expr mask_scan_inputs(const Expr& scan, std::span<const IndexList> rows) {
  const std::vector<IndexList> needed_rows = find_needed_input_rows(*scan->scan->schedule, rows);
  std::vector<Expr> inputs = scan->args;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const IndexList& needed = needed_rows[k];
    const std::size_t size = scan->scan->get_input_size(k);
    if (inputs[k].is_constant()) continue;
    if (needed.size() < size && (needed.empty() || !inputs[k].is_uniform())) {
      const IndexLookup lookup(needed);
      const IndexList unneeded =
          IndexList::find_all(size, [&](std::size_t i) { return lookup(static_cast<Position>(i)) == kInvalidIndex; });
      inputs[k] = merge_rows(std::vector<IndexedValues>{{take(inputs[k], needed), needed}, {0, unneeded}}, size);
    }
    inputs[k] = prune_scan_inputs(inputs[k]);
  }
  const bool removes_loads =
      inputs != scan->args && find_read_elements(inputs).size() < find_read_elements(scan->args).size();
  return removes_loads ? rebuild_node(scan, std::move(inputs)) : scan;
}

}  // namespace

Incidence propagate_incidence(const Expr& scan, std::span<const Incidence> inputs, bool is_exact) {
  const ScanSchedule& schedule = *scan->scan->schedule;
  const auto is_too_large = [&](std::size_t entry_count) {
    return !is_exact && is_too_dense(entry_count, scan->row_count);
  };
  SetPool pool;
  std::vector<Position> slot_sets;
  slot_sets.reserve(schedule.get_slot_count());
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const Position shared = pool.add_set(inputs[k].shared);
    for (std::size_t row = 0; row < scan->scan->get_input_size(k); ++row) {
      slot_sets.push_back(pool.unite_sets(shared, pool.add_set(inputs[k].get_row_indices(row))));
      if (is_too_large(pool.get_entry_count())) return share_all_elements(inputs);
    }
  }
  for (const ScanSchedule::Instruction& instruction : schedule.instructions) {
    Position set = 0;
    for (const Position slot : schedule.get_operands(instruction)) set = pool.unite_sets(set, slot_sets[slot]);
    slot_sets.push_back(set);
    if (is_too_large(pool.get_entry_count())) return share_all_elements(inputs);
  }
  Incidence result{.row_starts = {0}};
  for (std::size_t row = 0; row < scan->row_count; ++row) {
    const std::vector<Position>& set = pool.get_set(slot_sets[schedule.outputs[row]]);
    result.indices.insert(result.indices.end(), set.begin(), set.end());
    result.row_starts.push_back(static_cast<Position>(result.indices.size()));
    if (is_too_large(result.indices.size())) return share_all_elements(inputs);
  }
  return result.indices.empty() ? Incidence{} : result;
}

Expr prune_scan_inputs(const Expr& e) {
  ExprMap<std::vector<IndexList>> selected_rows;
  if (e->kind == Kind::Scan) selected_rows[e] = {IndexList::make_identity(e->row_count)};
  for (const Expr& node : collect_nodes(e, [](const Expr& x) { return x->kind != Kind::Scan; })) {
    for (const Expr& arg : node->args) {
      if (arg->kind != Kind::Scan) continue;
      selected_rows[arg].push_back(node->kind == Kind::Gather ? node->index : IndexList::make_identity(arg->row_count));
    }
  }
  if (selected_rows.empty()) return e;
  return Rewriter([&](const Expr& node, Rewriter&) {
    return node->kind == Kind::Scan ? std::optional(mask_scan_inputs(node, selected_rows.at(node))) : std::nullopt;
  })(e);
}

}  // namespace conjux
