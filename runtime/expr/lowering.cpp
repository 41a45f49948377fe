#include "runtime/expr/lowering.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <stdexcept>

#include "runtime/expr/block_function.hpp"
#include "runtime/expr/dynamic_gather.hpp"
#include "runtime/expr/scan.hpp"
#include "runtime/expr/traverse.hpp"

namespace conjux {
namespace {

using Code = Program::Code;
using Form = Task::Form;
using Space = Program::MemoryOperand::Space;

constexpr std::size_t kMinRunLength = 16;

// The indices for Code::SumRuns, or null if the mean run length of `groups` is below `kMinRunLength`.
std::shared_ptr<const std::vector<Position>> find_long_runs(const IndexList& groups) {
  const std::size_t row_count = groups.size();
  const auto is_run_end = [&](std::size_t i) { return i + 1 == row_count || groups[i] != groups[i + 1]; };
  if (IndexList::find_all(row_count, is_run_end).size() * kMinRunLength > row_count) return nullptr;
  std::vector<Position> runs(2 * row_count);
  for (std::size_t i = row_count; i-- > 0;) {
    runs[2 * i] = groups[i];
    runs[2 * i + 1] = is_run_end(i) ? static_cast<Position>(i + 1) : runs[2 * i + 3];
  }
  return std::make_shared<const std::vector<Position>>(std::move(runs));
}

bool is_logistic(const Expr& e) {
  constexpr std::size_t kMinRows = 32;
  return (e.is(Op::Softplus) || e.is(Op::InvLogit)) && e->row_count >= kMinRows;
}

class Lowering {
 public:
  explicit Lowering(const IndexList& varying_elements)
      : varying_elements_(varying_elements), all_varying_(varying_elements.empty()) {}

  TaskGraph run(const std::vector<Column>& outputs) && {
    std::vector<Expr> roots;
    roots.reserve(outputs.size());
    for (const Column& output : outputs) roots.push_back(output.values);
    const std::vector<Expr> nodes = collect_nodes(roots);
    for (const Expr& e : nodes) node_ids_.insert(&*e);
    use_counts_.resize(nodes.size());
    result_.tasks.reserve(nodes.size() + nodes.size() / 2);
    for (const Expr& root : roots) ++use_counts_[node_ids_(&*root)];
    for (const Expr& e : nodes) {
      for (const Expr& arg : e->args) ++use_counts_[node_ids_(&*arg)];
      if (is_logistic(e)) logistic_arguments_.emplace(e[0], e[0]);
    }
    for (const Expr& e : nodes) task_ids_.push_back(lower_node(e));
    for (std::size_t k = 0; k < roots.size(); ++k)
      result_.outputs.push_back(materialise_column(roots[k], outputs[k].size));
    return std::move(result_);
  }

 private:
  Task& get_task(std::size_t id) { return result_.tasks[id]; }
  std::size_t get_task_id(const Expr& e) { return task_ids_[node_ids_(&*e)]; }

  std::size_t add_task(Task task) {
    task.is_varying |= all_varying_;
    for (const std::size_t input : task.inputs) task.is_varying |= get_task(input).is_varying;
    result_.tasks.push_back(std::move(task));
    return result_.tasks.size() - 1;
  }

  std::size_t add_constant(const Expr& e) {
    result_.constants.push_back(e);
    return add_task({.row_count = e->row_count, .operand = {.space = Space::Constant, .constant = e->values.data()}});
  }

  std::size_t add_number(double value) {
    const auto [cache_index, is_new] = numbers_.insert(std::bit_cast<std::uint64_t>(value));
    if (is_new) number_tasks_.push_back(add_constant(value));
    return number_tasks_[cache_index];
  }

  std::size_t add_concat(std::vector<std::size_t> inputs, std::vector<std::size_t> sizes, std::size_t row_count) {
    return add_task(
        {.form = Form::Concat, .inputs = std::move(inputs), .sizes = std::move(sizes), .row_count = row_count});
  }

  // A column stored with `row_count` rows, even if `e` is uniform.
  std::size_t materialise_column(const Expr& e, std::size_t row_count) {
    return e.is_uniform() && row_count != 1 ? add_concat({get_task_id(e)}, {row_count}, row_count) : get_task_id(e);
  }

  std::size_t add_row_task(Program::Instruction instruction, std::vector<std::size_t> inputs, std::size_t row_count) {
    return add_task({.form = row_count == 1 ? Form::Single : Form::Row,
                     .instruction = std::move(instruction),
                     .inputs = std::move(inputs),
                     .row_count = row_count,
                     .loop_row_count = row_count == 1 ? 0 : row_count});
  }

  std::size_t add_operation(Op op, std::vector<std::size_t> inputs) {
    std::array<std::uint32_t, 4> key{static_cast<std::uint32_t>(op)};
    std::ranges::copy(inputs, key.begin() + 1);
    const auto [cache_index, is_new] = operations_.insert(key);
    if (!is_new) return operation_tasks_[cache_index];
    static const std::map<Op, Code> kDirectCodes{
        {Op::Add, Code::Add}, {Op::Sub, Code::Sub},       {Op::Mul, Code::Mul},      {Op::Div, Code::Div},
        {Op::Neg, Code::Neg}, {Op::Square, Code::Square}, {Op::MulAdd, Code::MulAdd}};
    std::size_t row_count = 1;
    unsigned scalar_mask = 0;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      row_count = std::max(row_count, get_task(inputs[k]).row_count);
      if (get_task(inputs[k]).row_count == 1) scalar_mask |= 1U << k;
    }
    const auto direct = kDirectCodes.find(op);
    const Code code = row_count > 1 ? Code::Map : direct == kDirectCodes.end() ? Code::Scalar : direct->second;
    return operation_tasks_.emplace_back(
        add_row_task({.code = code, .op = op, .scalar_operands = scalar_mask}, std::move(inputs), row_count));
  }

  // Whether `part` is a product with a single use, so that it can be fused with that addition into one instruction.
  bool can_fuse(const Expr& part, std::size_t row_count, bool is_varying) {
    return part.is(Op::Mul) && use_counts_[node_ids_(&*part)] == 1 && part->row_count == row_count &&
           get_task(get_task_id(part)).is_varying == is_varying;
  }

  // log p, log(1 - p) and their derivatives under a logit link all come from one exp(-|x|).
  std::optional<std::size_t> lower_logistic_pair(const Expr& e) {
    const auto negated = logistic_arguments_.find(-e[0]);
    if (negated == logistic_arguments_.end()) return std::nullopt;
    Expr& source = logistic_arguments_.at(e[0]);
    negated->second = source;
    const std::size_t x = get_task_id(e[0]);
    const std::size_t exp_neg_abs =
        add_operation(Op::Exp, {add_operation(Op::Neg, {add_operation(Op::Abs, {get_task_id(source)})})});
    if (e.is(Op::Softplus))
      return add_operation(Op::Add,
                           {add_operation(Op::Max, {x, add_number(0)}), add_operation(Op::Log1p, {exp_neg_abs})});
    const std::size_t larger =
        add_operation(Op::Div, {add_number(1), add_operation(Op::Add, {add_number(1), exp_neg_abs})});
    return add_operation(Op::IfElse, {add_operation(Op::Less, {x, add_number(0)}),
                                      add_operation(Op::Mul, {exp_neg_abs, larger}), larger});
  }

  // c * exp(x) - c and its negative round to 0 for small x, which ruins a ratio such as (1 - exp(-k)) / k.
  std::optional<std::size_t> lower_exp_difference(const Expr& e) {
    if (!e.is(Op::Add) && !e.is(Op::Sub)) return std::nullopt;
    for (const std::size_t k : {0, 1}) {
      const bool is_scaled = e[k].is(Op::Mul);
      const std::size_t exp_index = is_scaled && e[k][1].is(Op::Exp) ? 1 : 0;
      const Expr& exponential = is_scaled ? e[k][exp_index] : e[k];
      if (!exponential.is(Op::Exp)) continue;
      const Expr scale = is_scaled ? e[k][1 - exp_index] : Expr(1);
      if (e[1 - k] != (e.is(Op::Sub) ? scale : -scale)) continue;
      std::size_t difference = add_operation(Op::Expm1, {get_task_id(exponential[0])});
      if (is_scaled) difference = add_operation(Op::Mul, {get_task_id(scale), difference});
      return e.is(Op::Sub) && k == 1 ? add_operation(Op::Neg, {difference}) : difference;
    }
    return std::nullopt;
  }

  std::size_t lower_apply(const Expr& e) {
    if (const auto difference = lower_exp_difference(e)) return *difference;
    if (const auto paired = is_logistic(e) ? lower_logistic_pair(e) : std::nullopt) return *paired;
    if (e.is(Op::Add)) {
      const bool is_varying = get_task(get_task_id(e[0])).is_varying || get_task(get_task_id(e[1])).is_varying;
      for (const std::size_t k : {1, 0}) {
        if (can_fuse(e[k], e->row_count, is_varying))
          return add_operation(Op::MulAdd, {get_task_id(e[k][0]), get_task_id(e[k][1]), get_task_id(e[1 - k])});
      }
    }
    std::vector<std::size_t> inputs;
    for (const Expr& arg : e->args) inputs.push_back(get_task_id(arg));
    return add_operation(e->op, std::move(inputs));
  }

  std::size_t lower_select(const Expr& e) {
    constexpr std::size_t kMaxComparedBranches = 5;
    const std::size_t count = e->args.size() - 1;
    const std::size_t selector = get_task_id(e[0]);
    if (count == 2 && e->first == 0 && (e[0].is(Op::Less) || e[0].is(Op::LessEqual) || e[0].is(Op::Equal))) {
      return add_operation(Op::IfElse, {selector, get_task_id(e[2]), get_task_id(e[1])});
    }
    if (count > kMaxComparedBranches &&
        std::all_of(e->args.begin() + 1, e->args.end(), std::mem_fn(&Expr::is_uniform))) {
      std::vector<std::size_t> branches;
      for (std::size_t k = 1; k <= count; ++k) branches.push_back(get_task_id(e[k]));
      const std::size_t table = add_concat(std::move(branches), std::vector<std::size_t>(count, 1), count);
      const std::size_t index = add_operation(Op::Sub, {selector, add_number(e->first)});
      return add_row_task({.code = Code::Lookup, .count = count}, {index, table}, e->row_count);
    }
    std::size_t result = add_number(kNaN);
    for (std::size_t k = count; k > 0; --k) {
      const std::size_t is_selected =
          add_operation(Op::Equal, {selector, add_number(e->first + static_cast<double>(k) - 1)});
      result = add_operation(Op::IfElse, {is_selected, get_task_id(e[k]), result});
    }
    return result;
  }

  std::size_t lower_gather(std::size_t source, const IndexList& rows) {
    if (rows.is_contiguous()) {
      return add_task({.form = Form::View,
                       .inputs = {source},
                       .row_count = rows.size(),
                       .offset = static_cast<std::size_t>(rows[0])});
    }
    return add_row_task({.code = Code::Gather, .indices = rows.to_vector()}, {source}, rows.size());
  }

  std::size_t add_reduction_task(Program::Instruction instruction, std::vector<std::size_t> inputs,
                                 std::size_t loop_row_count) {
    const std::size_t row_count = instruction.count;
    return add_task({.form = Form::Reduction,
                     .instruction = std::move(instruction),
                     .inputs = std::move(inputs),
                     .row_count = row_count,
                     .loop_row_count = loop_row_count});
  }

  std::size_t lower_sum(const Expr& terms, std::size_t row_count) {
    if (terms.is(Op::Mul) && !terms[0].is_uniform() && !terms[1].is_uniform() && use_counts_[node_ids_(&*terms)] == 1) {
      return add_reduction_task({.code = Code::Dot}, {get_task_id(terms[0]), get_task_id(terms[1])}, row_count);
    }
    if (terms.is(Op::Square) && !terms.is_uniform()) {
      return add_reduction_task({.code = Code::Dot}, {get_task_id(terms[0]), get_task_id(terms[0])}, row_count);
    }
    return add_reduction_task({.code = Code::Sum}, {materialise_column(terms, row_count)}, row_count);
  }

  // With few groups a scatter stalls on store-to-load dependencies, so each sum is a dot product with a 0/1 mask.
  std::size_t sum_by_masks(std::size_t terms, const IndexList& groups, std::size_t size) {
    std::vector<std::size_t> sums;
    for (std::size_t group = 0; group < size; ++group) {
      std::vector<double> members(groups.size());
      for (std::size_t i = 0; i < members.size(); ++i) members[i] = groups[i] == static_cast<Position>(group) ? 1 : 0;
      const Expr mask = make_constant(std::move(members));
      sums.push_back(mask.equals(0)
                         ? add_number(0)
                         : add_reduction_task({.code = Code::Dot}, {add_constant(mask), terms}, groups.size()));
    }
    return add_concat(std::move(sums), std::vector<std::size_t>(size, 1), size);
  }

  std::size_t lower_reduce(const Expr& e) {
    constexpr std::size_t kMaxMasks = 4;
    constexpr std::size_t kMaxMaskedRows = 20'000;  // beyond this the masks no longer fit in the cache
    const IndexList& groups = e->index;
    const std::size_t row_count = groups.size();
    if (e->op == Op::Add && e->row_count == 1) return lower_sum(e[0], row_count);
    const std::size_t terms = materialise_column(e[0], row_count);
    if (e->op == Op::Add && row_count >= kMinRunLength * e->row_count) {
      if (auto runs = find_long_runs(groups)) {
        return add_reduction_task({.code = Code::SumRuns, .count = e->row_count, .indices = std::move(runs)}, {terms},
                                  row_count);
      }
      if (e->row_count <= kMaxMasks && row_count <= kMaxMaskedRows) return sum_by_masks(terms, groups, e->row_count);
    }
    return add_reduction_task(
        {.code = Code::Scatter, .op = e->op, .count = e->row_count, .indices = groups.to_vector()}, {terms}, row_count);
  }

  std::size_t add_block_task(std::shared_ptr<const BlockFunction> function, std::vector<std::size_t> inputs,
                             std::size_t count) {
    const std::size_t row_count = count * function->output_size;
    return add_task({.form = Form::Single,
                     .instruction = {.code = Code::Block, .count = count, .block_function = std::move(function)},
                     .inputs = std::move(inputs),
                     .row_count = row_count});
  }

  std::size_t lower_blocks(const Expr& e, const std::shared_ptr<const BlockFunction>& function, std::size_t count) {
    std::vector<std::size_t> inputs;
    for (std::size_t k = 0; k < e->args.size(); ++k)
      inputs.push_back(materialise_column(e[k], count * function->input_sizes[k]));
    return add_block_task(function, std::move(inputs), count);
  }

  // The table offset of each row of a DynamicGather or ScatterAdd; outside the table if the selector is out of bounds.
  std::size_t lower_table_offsets(const Expr& e, std::size_t table_size) {
    const std::size_t branch = add_operation(Op::Sub, {get_task_id(e[0]), add_number(e->first)});
    if (table_size == static_cast<std::size_t>(e->extent)) return branch;
    const std::size_t is_valid = add_operation(Op::Mul, {add_operation(Op::LessEqual, {add_number(0), branch}),
                                                         add_operation(Op::Less, {branch, add_number(e->extent)})});
    const Expr starts = make_constant(e->index.transform([&](Position group) { return group * e->extent; }));
    return add_operation(Op::IfElse,
                         {is_valid, add_operation(Op::Add, {add_constant(starts), branch}), add_number(-1)});
  }

  std::size_t lower_scatter_add(const Expr& e) {
    const std::size_t row_count = e->index.size();
    std::size_t offsets = lower_table_offsets(e, e->row_count);
    if (get_task(offsets).row_count != row_count) offsets = add_concat({offsets}, {row_count}, row_count);
    return add_block_task(std::make_shared<const BlockFunction>(make_scatter_function(row_count, e->row_count)),
                          {offsets, materialise_column(e[1], row_count)}, 1);
  }

  std::size_t lower_node(const Expr& e) {
    std::vector<std::size_t> inputs;
    std::vector<std::size_t> sizes;
    switch (e->kind) {
      case Kind::Constant:
        return e.is_uniform() ? add_number(e.at(0)) : add_constant(e);
      case Kind::Load:
        return lower_gather(
            add_task({.operand = {.space = Space::State}, .is_varying = varying_elements_.overlaps(e->index)}),
            e->index);
      case Kind::UniformDraw: {
        const std::size_t task_id = add_row_task({.code = Code::UniformDraw}, {}, e->row_count);
        get_task(task_id).is_varying = true;
        return task_id;
      }
      case Kind::Apply:
        return lower_apply(e);
      case Kind::Select:
        return lower_select(e);
      case Kind::Lookup: {
        const auto size = static_cast<std::size_t>(e->first);
        return add_row_task({.code = Code::Lookup, .count = size}, {get_task_id(e[0]), materialise_column(e[1], size)},
                            e->row_count);
      }
      case Kind::Gather:
        return lower_gather(get_task_id(e[0]), e->index);
      case Kind::Reduce:
        return lower_reduce(e);
      case Kind::Concat:
        for (std::size_t k = 0; k < e->args.size(); ++k) {
          inputs.push_back(get_task_id(e[k]));
          sizes.push_back(e->get_segment_size(k));
        }
        return add_concat(std::move(inputs), std::move(sizes), e->row_count);
      case Kind::Block:
        return lower_blocks(e, e->block_function, count_blocks(e));
      case Kind::Scan:
        return lower_gather(lower_blocks(e, e->scan->function, 1), e->scan->schedule->outputs);
      case Kind::DynamicGather:
        return add_row_task({.code = Code::Lookup, .count = e[1]->row_count},
                            {lower_table_offsets(e, e[1]->row_count), get_task_id(e[1])}, e->row_count);
      case Kind::ScatterAdd:
        return lower_scatter_add(e);
      default:
        throw std::logic_error("a placeholder cannot be evaluated");
    }
  }

  IndexLookup varying_elements_;
  bool all_varying_;
  TaskGraph result_;
  IdMap<const Node*> node_ids_;
  std::vector<std::size_t> task_ids_;  // indexed by node id
  std::vector<int> use_counts_;
  ExprMap<Expr> logistic_arguments_;  // x -> whichever of x and -x has its absolute value computed
  IdMap<std::uint64_t> numbers_;
  std::vector<std::size_t> number_tasks_;
  IdMap<std::array<std::uint32_t, 4>, ArrayHash> operations_;  // keyed by operation and inputs
  std::vector<std::size_t> operation_tasks_;
};

}  // namespace

TaskGraph lower_to_tasks(const std::vector<Column>& outputs, const IndexList& varying_elements) {
  return Lowering(varying_elements).run(outputs);
}

}  // namespace conjux
