#include "runtime/expr/scan.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "runtime/expr/block_function.hpp"
#include "runtime/expr/dynamic_gather.hpp"
#include "runtime/expr/traverse.hpp"

namespace conjux {
namespace {

// The nodes of `root` that depend on a placeholder, in post-order.
std::vector<Expr> collect_carried_nodes(const Expr& root, IdMap<const Node*>& ids) {
  std::vector<Expr> carried;
  for (const Expr& e : collect_nodes(root)) {
    const auto is_carried = [&](const Expr& arg) { return ids(&*arg) != kInvalidIndex; };
    if (e->kind != Kind::Placeholder && std::ranges::none_of(e->args, is_carried)) continue;
    ids.insert(&*e);
    carried.push_back(e);
  }
  return carried;
}

// A schedule has no instruction for a dynamic gather.
Expr expand_carried_gathers(const Expr& right_side) {
  IdMap<const Node*> carried_ids;
  collect_carried_nodes(right_side, carried_ids);
  return Rewriter([&](const Expr& e, Rewriter& rewrite) -> std::optional<Expr> {
    if (carried_ids(&*e) == kInvalidIndex) return e;
    if (e->kind != Kind::DynamicGather) return std::nullopt;
    return expand_dynamic_index(rebuild_node(e, {rewrite(e[0]), rewrite(e[1])}));
  })(right_side);
}

// Whether `e` is linear in the arguments that are marked in `is_varying`.
bool is_linear_node(const Expr& e, const std::vector<bool>& is_varying) {
  if (e->kind == Kind::Select) return !is_varying[0];
  if (e->kind == Kind::Reduce) return e->op == Op::Add;
  if (e.is(Op::Mul)) return !is_varying[0] || !is_varying[1];
  if (e.is(Op::Div)) return !is_varying[1];
  return e->kind == Kind::Gather || e->kind == Kind::Concat || e.is(Op::Add) || e.is(Op::Sub) || e.is(Op::Neg);
}

}  // namespace

Expr make_placeholder(Position id, std::size_t row_count) {
  return intern({.kind = Kind::Placeholder, .first = id, .row_count = row_count});
}

Expr substitute_placeholders(const Expr& e, std::span<const Expr> values) {
  return Rewriter([&](const Expr& node, Rewriter&) {
    return node->kind == Kind::Placeholder ? std::optional(values[node->first]) : std::nullopt;
  })(e);
}

std::optional<Recurrence> compile_recurrence(const Expr& right_side, std::size_t row_count) {
  const Expr root = expand_carried_gathers(right_side);
  Recurrence recurrence;
  std::vector<std::size_t> input_sizes;
  IdMap<const Node*> carried_ids;
  IdMap<const Node*> input_ids;
  std::vector<Expr> body_nodes;
  const auto get_body_node = [&](const Expr& e) {
    if (const Position id = carried_ids(&*e); id != kInvalidIndex) return body_nodes[id];
    if (e.get_number()) return e;
    const auto [id, is_new] = input_ids.insert(&*e);
    if (is_new) {
      recurrence.inputs.push_back(e);
      input_sizes.push_back(e->row_count);
    }
    return make_placeholder(id + 1, e->row_count);
  };
  for (const Expr& e : collect_carried_nodes(root, carried_ids)) {
    if (e->kind == Kind::Scan) return std::nullopt;
    // Not simplified, which could create operations on the inputs alone.
    Node node = *e;
    for (Expr& arg : node.args) arg = get_body_node(arg);
    body_nodes.push_back(intern(std::move(node)));
  }
  const Expr body = get_body_node(root);
  std::optional<ScanSchedule> schedule = schedule_scan(body, row_count, input_sizes);
  if (!schedule) return std::nullopt;
  const auto shared_schedule = std::make_shared<const ScanSchedule>(std::move(*schedule));
  recurrence.body = std::make_shared<const ScanBody>(
      ScanBody{body, shared_schedule, std::make_shared<const BlockFunction>(make_scan_function(shared_schedule))});
  return recurrence;
}

Expr apply_scan(Recurrence recurrence) {
  const ScanBody& body = *recurrence.body;
  const IndexList& outputs = body.schedule->outputs;
  Expr node = intern(
      {.kind = Kind::Scan, .row_count = outputs.size(), .args = std::move(recurrence.inputs), .scan = recurrence.body});
  if (!std::ranges::all_of(node->args, &Expr::is_constant)) return node;
  const std::vector<double> slots = evaluate_blocks(*body.function, node->args, 1);
  std::vector<double> values(outputs.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = slots[outputs[i]];
  return make_folded_constant(std::move(values), node);
}

Expr make_scan(const Expr& right_side, std::size_t row_count) {
  // The solution is unique, so any fixed point is the solution.
  const Expr zero = 0;
  Expr at_zero = substitute_placeholders(right_side, {&zero, 1});
  if (at_zero.equals(0) || at_zero == right_side) return at_zero;
  return apply_scan(compile_recurrence(right_side, row_count).value());
}

Expr instantiate_body(const Expr& scan, std::vector<Expr> inputs) {
  inputs.insert(inputs.begin(), make_carry(scan->row_count));
  return substitute_placeholders(scan->scan->expression, inputs);
}

std::optional<Expr> make_linear_scan(const Expr& scan, std::span<const std::optional<Expr>> directions) {
  ExprMap<Expr> derivatives;  // of the body's nodes that vary
  for (const Expr& e : collect_nodes(scan->scan->expression)) {
    if (e->kind == Kind::Placeholder && (e->first == 0 || directions[e->first - 1]))
      derivatives.emplace(e, e->first == 0 ? e : *directions[e->first - 1]);
    if (e->args.empty()) continue;
    std::vector<bool> is_varying;
    std::vector<Expr> args;
    for (const Expr& arg : e->args) {
      const bool is_coefficient =
          e.is(Op::Mul) || (e.is(Op::Div) && args.size() == 1) || (e->kind == Kind::Select && args.empty());
      is_varying.push_back(derivatives.contains(arg));
      args.push_back(is_varying.back()   ? derivatives.at(arg)
                     : !is_coefficient   ? Expr(0)
                     : arg.is_constant() ? arg
                                         : scan[arg->first - 1]);
    }
    if (!is_linear_node(e, is_varying)) return std::nullopt;
    derivatives.emplace(e, rebuild_node(e, std::move(args)));
  }
  return make_scan(derivatives[scan->scan->expression], scan->row_count);
}

}  // namespace conjux
