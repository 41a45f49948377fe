// Evaluates `=` statements lazily, in batches of rows. Batches that read one another form a recurrence: they are found
// as a strongly connected component (Tarjan), and become one Scan or are split into steps.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "lang/error.hpp"
#include "runtime/expr/scan.hpp"
#include "runtime/expr/traverse.hpp"
#include "runtime/model/binder.hpp"

namespace conjux {
namespace {

// Batches whose evaluation may be nested on the call stack. Deeper ones are resumed from Binder::frames_.
constexpr std::size_t kMaxNestedBatches = 32;

struct NestingLimitReached {};

// Thrown to the frame of a batch that depends on its own values, and so must be split.
struct RecurrenceDetected {
  std::size_t frame;
};

// Whether the carry is multiplied by a different latent element at each step, as in stick breaking.
bool has_latent_factors(const Recurrence& recurrence) {
  const auto is_latent_column = [&](const Expr& arg) {
    const auto is_column_load = [](const Expr& e) { return e->kind == Kind::Load && !e.is_uniform(); };
    return arg->kind == Kind::Placeholder && arg->first > 0 &&
           std::ranges::any_of(collect_nodes(recurrence.inputs[arg->first - 1]), is_column_load);
  };
  return std::ranges::any_of(collect_nodes(recurrence.body->expression), [&](const Expr& e) {
    return (e.is(Op::Mul) || e.is(Op::Div)) && std::ranges::any_of(e->args, is_latent_column);
  });
}

// Unrolled steps cost planning time each, but are vectorised across series, and the analysis can find each latent
// factor conjugate.
bool should_unroll_recurrence(const Recurrence& recurrence, std::size_t step_count) {
  constexpr std::size_t kMaxAlwaysUnrolled = 32;
  constexpr std::size_t kMaxUnrolled = 256;
  constexpr std::size_t kMinVectorisedRows = 16;
  if (step_count <= kMaxAlwaysUnrolled || step_count > kMaxUnrolled) return step_count <= kMaxAlwaysUnrolled;
  return recurrence.body->schedule->outputs.size() >= kMinVectorisedRows * step_count || has_latent_factors(recurrence);
}

}  // namespace

Expr Binder::read_derived(StatementTable& table, const IndexList& elements) {
  const auto width = static_cast<Position>(get_shape_size(table.shape));
  const IndexList stored = elements.get_stored_values();
  for (std::size_t i = 0; i < stored.size(); ++i) {
    const Batch& batch = evaluate_row(table, stored[i] / width);
    if (batch.lowlink != kNoLink)
      frames_.back().batch->lowlink = std::min(frames_.back().batch->lowlink, batch.lowlink);
    if (table.batch_indices.empty()) return take(batch.get_values(), elements);
  }
  const IndexList batch_indices =
      elements.transform([&](Position element) { return table.batch_indices[element / width]; });
  std::vector<IndexedValues> pieces;
  for (const IndexList& rows : partition_rows(batch_indices)) {
    const IndexList indices_in_batch = elements.take(rows).transform(
        [&](Position element) { return table.offsets_in_batch[element / width] * width + element % width; });
    pieces.push_back({take(table.batches[batch_indices[rows[0]]].get_values(), indices_in_batch), rows});
  }
  return merge_rows(pieces, elements.size());
}

Expr Binder::evaluate_batch(const StatementTable& table, const IndexList& rows) {
  const syntax::Statement& statement = *table.statement;
  const Scope scope = table.scope.select_rows(rows);
  if (statement.is_stochastic) {
    const DistributionSwitch distribution =
        interpreter_.evaluate_distribution(statement.value, scope, &table.shape, table.axes).distribution;
    return distribution.get_family().determined(distribution.branches[0].get_arguments());
  }
  Value value = interpreter_.evaluate_value(statement.value, scope);
  if (value.size() != 1 && !is_same_shape(value.shape, table.shape)) {
    throw Error(statement.value.span, fmt::format("this is {}, but the left side is {}", describe_shape(value.shape),
                                                  describe_shape(table.shape)));
  }
  const syntax::Expression& target = statement.target;
  record_value_type(entries_.at((target.kind == syntax::Kind::Index ? target.children[0] : target).name), value,
                    statement.value.span);
  Axes axes = table.axes;
  align_axes(axes, table.shape, value, value.shape.size(), statement.span);
  return broadcast_array(value, rows.size(), table.shape);
}

const Binder::Batch& Binder::evaluate_row(StatementTable& table, Position row) {
  while (true) {
    Batch& batch = table.batches[table.batch_indices.empty() ? 0 : table.batch_indices[row]];
    if (batch.elements || batch.placeholder) return batch;
    if (batch.is_evaluating) {
      if (table.is_unrolled) throw_recurrence(table, batch);
      batch.placeholder = make_placeholder(batch.id, batch.rows.size() * get_shape_size(table.shape));
      batch.lowlink = std::min(batch.lowlink, batch.id);
      return batch;
    }
    batch.is_evaluating = true;
    batch.id = ++started_batch_count_;
    frames_.push_back({&table, &batch, open_frames_.size(), model_.sampled_indices.size()});
    if (nesting_depth_ == kMaxNestedBatches) throw NestingLimitReached{};
    ++nesting_depth_;
    try {
      run_frames(frames_.size() - 1);
    } catch (...) {
      --nesting_depth_;
      throw;
    }
    --nesting_depth_;
  }
}

// Splitting the largest batch on the cycle distinguishes a recurrence from a circular definition.
void Binder::throw_recurrence(const StatementTable& table, const Batch& batch) const {
  const auto largest = std::ranges::max_element(std::ranges::find(frames_, &batch, &Frame::batch), frames_.end(), {},
                                                [](const Frame& frame) { return frame.batch->rows.size(); });
  if (largest->batch->rows.size() > 1) throw RecurrenceDetected{static_cast<std::size_t>(largest - frames_.begin())};
  const Span& location = table.statement->target.span;
  throw Error(location, fmt::format("{} is defined in terms of itself", location.get_text()),
              "Each value is defined once; a running value needs an index, as in x[t] = x[t - 1] + ...");
}

// Evaluates the top frame until none is left from `base` up. A frame that is discarded is started again by its reader.
void Binder::run_frames(std::size_t base) {
  while (frames_.size() > base) {
    const Frame top = frames_.back();
    try {
      top.batch->elements = evaluate_batch(*top.table, top.batch->rows);
      finish_frame();
    } catch (const NestingLimitReached&) {
      if (nesting_depth_ > kMaxNestedBatches / 2) throw;
    } catch (const RaggedShapes& ragged) {
      discard_frames(frames_.size() - 1);
      split_batch(*top.table, top.batch->rows, ragged.classes);
    } catch (const RecurrenceDetected& recurrence) {
      if (recurrence.frame < base) throw;
      StatementTable& table = *frames_[recurrence.frame].table;
      discard_frames(recurrence.frame);
      refine_batches(table);
    } catch (const Error&) {
      // A placeholder is not known from the data, but the values that it stands for may be.
      const auto first = frames_.begin() + static_cast<std::ptrdiff_t>(base);
      const auto carried =
          std::find_if(first, frames_.end(), [](const Frame& f) { return f.batch->placeholder.has_value(); });
      if (carried == frames_.end()) {
        discard_frames(base);
        throw;
      }
      unroll_frames(carried - frames_.begin());
    } catch (...) {
      discard_frames(base);
      throw;
    }
  }
}

void Binder::finish_frame() {
  const Frame frame = frames_.back();
  if (frame.batch->lowlink < frame.batch->id) {
    open_frames_.push_back(frame);
  } else if (frame.batch->placeholder && !try_close_recurrence(frame)) {
    unroll_frames(frames_.size() - 1);
    return;
  }
  frame.batch->is_evaluating = false;
  frames_.pop_back();
}

// Replaces the placeholders of the component of `root` by one Scan. Returns false if it must be unrolled instead.
bool Binder::try_close_recurrence(const Frame& root) {
  std::vector<Frame> members(open_frames_.begin() + static_cast<std::ptrdiff_t>(root.open_frame_count),
                             open_frames_.end());
  members.push_back(root);
  std::vector<Column> right_sides;
  ExprMap<IndexList> carry_rows;
  std::size_t row_count = 0;
  std::size_t step_count = 0;
  for (const auto& [table, batch, open_frame_count, sampled_index_count] : members) {
    if (table->scope.locals.size() < 2) step_count = std::max(step_count, batch->rows.size());
    if (!batch->placeholder) continue;
    const std::size_t size = (*batch->placeholder)->row_count;
    right_sides.push_back({*batch->elements, size});
    carry_rows[*batch->placeholder] = IndexList::make_strided(std::exchange(row_count, row_count + size), size);
  }
  const auto make_carry_substitution = [&](const Expr& carry) {
    return Rewriter([&, carry](const Expr& e, Rewriter&) {
      return e->kind == Kind::Placeholder ? std::optional(gather(carry, carry_rows.at(e))) : std::nullopt;
    });
  };
  const std::optional<Recurrence> recurrence =
      compile_recurrence(make_carry_substitution(make_carry(row_count))(concat(right_sides)), row_count);
  if (!recurrence ||
      should_unroll_recurrence(*recurrence, std::max(step_count, recurrence->body->schedule->step_count)))
    return false;
  Rewriter substitute_scan = make_carry_substitution(apply_scan(*recurrence));
  const auto sampled_indices = std::span(model_.sampled_indices).subspan(root.sampled_index_count);
  // An index that turns out to be data needs the checks of a constant index.
  const auto is_data = [&](const SampledIndex& sampled) { return substitute_scan(sampled.index.values).is_constant(); };
  if (std::ranges::any_of(sampled_indices, is_data)) return false;
  for (SampledIndex& sampled : sampled_indices) sampled.index.values = substitute_scan(sampled.index.values);
  for (const Frame& member : members) {
    member.batch->elements = substitute_scan(member.batch->get_values());
    member.batch->placeholder.reset();
    member.batch->lowlink = kNoLink;
  }
  open_frames_.resize(root.open_frame_count);
  return true;
}

void Binder::unroll_frames(std::size_t first) {
  for (const Frame& frame : std::span(open_frames_).subspan(frames_[first].open_frame_count))
    frame.table->is_unrolled = true;
  frames_[first].table->is_unrolled = true;
  discard_frames(first);
}

// Also discards what these frames computed from placeholders.
void Binder::discard_frames(std::size_t first) {
  const Frame oldest = frames_[first];
  for (const auto& [frames, kept_count] :
       {std::pair(&frames_, first), std::pair(&open_frames_, oldest.open_frame_count)}) {
    for (const Frame& frame : std::span(*frames).subspan(kept_count)) *frame.batch = {frame.batch->rows};
    frames->resize(kept_count);
  }
  auto& indices = model_.sampled_indices;
  const auto has_placeholder = [](const SampledIndex& sampled) {
    return std::ranges::any_of(collect_nodes(sampled.index.values),
                               [](const Expr& e) { return e->kind == Kind::Placeholder; });
  };
  indices.erase(std::remove_if(indices.begin() + static_cast<std::ptrdiff_t>(oldest.sampled_index_count), indices.end(),
                               has_placeholder),
                indices.end());
}

void Binder::split_batch(StatementTable& table, const IndexList& rows, const IndexList& classes) {
  table.batch_indices.resize(table.scope.row_count, 0);
  table.offsets_in_batch.resize(table.scope.row_count, 0);
  for (const IndexList& part : partition_rows(classes)) {
    const Batch& batch = table.batches.emplace_back(Batch{rows.take(part)});
    for (std::size_t i = 0; i < batch.rows.size(); ++i) {
      table.batch_indices[batch.rows[i]] = static_cast<Position>(table.batches.size() - 1);
      table.offsets_in_batch[batch.rows[i]] = static_cast<Position>(i);
    }
  }
}

// A recurrence usually runs along one loop, and the others can stay vectorised. Tries each loop, then single rows.
void Binder::refine_batches(StatementTable& table) {
  const IndexList pending_rows = IndexList::find_all(table.scope.row_count, [&](std::size_t row) {
    const Batch& batch = table.batches[table.batch_indices.empty() ? 0 : table.batch_indices[row]];
    return !batch.elements && !batch.is_evaluating;
  });
  std::vector<IndexList> classes_by_loop;
  for (const auto& local : table.scope.locals)
    classes_by_loop.push_back(compute_row_classes({&local.second.cells, 1}, table.scope.row_count));
  std::stable_sort(classes_by_loop.begin(), classes_by_loop.end(),
                   [](const IndexList& a, const IndexList& b) { return a.get_max() < b.get_max(); });
  const std::size_t attempt = table.refinement_count++;
  const IndexList steps = attempt < classes_by_loop.size() ? classes_by_loop[attempt].take(pending_rows)
                                                           : IndexList::make_identity(pending_rows.size());
  split_batch(table, pending_rows, steps);
}

}  // namespace conjux
