// The state of one binding: which statement defines each element, and the values computed so far.
#pragma once

#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/model/bind.hpp"
#include "runtime/model/interpreter.hpp"

namespace conjux {

// Everything is evaluated lazily, so that the order of statements does not matter.
class Binder final : Environment {
 public:
  Binder(std::shared_ptr<const syntax::Program> program, const DataSet& supplied, BindingMode mode);
  Model run() &&;

 private:
  static constexpr Position kNoLink = std::numeric_limits<Position>::max();

  // Rows of a `=` statement that are evaluated together.
  struct Batch {
    IndexList rows;
    std::optional<Expr> elements;
    bool is_evaluating = false;
    std::optional<Expr> placeholder;  // stands for `elements` while their recurrence is being evaluated
    Position id = 0;                  // in the order in which evaluation starts
    Position lowlink = kNoLink;       // the smallest id among the placeholders that it depends on

    [[nodiscard]] const Expr& get_values() const { return placeholder ? *placeholder : *elements; }
  };

  // A statement's rows whose left sides have one shape.
  struct StatementTable {
    const syntax::Statement* statement = nullptr;
    Scope scope;
    Shape shape;
    Axes axes;
    IndexList elements;
    const Family* family = nullptr;  // set if the right side is a direct call of a family
    std::deque<Batch> batches;
    std::vector<Position> batch_indices;  // per row; empty while there is one batch
    std::vector<Position> offsets_in_batch;
    std::size_t refinement_count = 0;
    bool is_unrolled = false;  // its recurrence is split into steps instead of becoming a Scan

    [[nodiscard]] bool is_derived() const {
      return !statement->is_stochastic || (family != nullptr && family->determined);
    }
  };

  enum class ValueType : std::uint8_t { Number, Logical, Text };
  enum class DefinitionState : std::uint8_t { NotStarted, InProgress, Done };

  struct SymbolEntry {
    Variable variable;
    std::vector<const syntax::Statement*> statements;
    const syntax::DataDeclaration* declaration = nullptr;
    const syntax::ShapeDeclaration* declared_shape = nullptr;
    const DataArray* supplied = nullptr;
    std::optional<Value> data;
    Axes axes;
    std::optional<ValueType> value_type;  // of the `=` rows evaluated so far
    Labels derived_levels;
    std::deque<StatementTable> tables;
    IndexLookup element_lookup;        // element -> index in the concatenated tables
    std::vector<Position> table_ends;  // end index of each table in that concatenation
    DefinitionState state = DefinitionState::NotStarted;
    bool is_loading = false;  // its inline data are being evaluated
  };

  // A batch under evaluation, with the sizes of two lists at its start.
  struct Frame {
    StatementTable* table = nullptr;
    Batch* batch = nullptr;
    std::size_t open_frame_count = 0;
    std::size_t sampled_index_count = 0;
  };
  // Thrown when a variable's shape depends on itself.
  struct CircularDependency {
    const SymbolEntry* entry;
  };

  // Environment
  Variable* find_variable(const std::string& name) override;
  const Variable* find_variable_metadata(const std::string& name) override;
  Expr read_elements(const Variable& variable, const IndexList& elements, const syntax::Expression& reference,
                     bool allow_undefined) override;
  [[nodiscard]] Labels get_levels(const Variable& variable) const override;
  [[nodiscard]] bool is_logical(const Variable& variable) const override;
  [[nodiscard]] Axes get_axes(const Variable& variable) const override;
  void adopt_labels(const syntax::Expression& indexed, Variable* variable, std::size_t dimension,
                    const Labels& labels) override;
  [[nodiscard]] bool is_prior_mode() const override { return mode_ == BindingMode::Prior; }
  [[nodiscard]] bool is_all_data(const Variable& variable) const override;
  [[nodiscard]] std::vector<std::string> list_names() const override;
  [[nodiscard]] double get_test_point(Position address) const override;
  void record_sampled_index(SampledIndex index) override { model_.sampled_indices.push_back(std::move(index)); }

  // layout.cpp: the shape of each variable, and the elements of each statement
  SymbolEntry& get_or_create_entry(const std::string& name, const Span& span);
  void define_variable(SymbolEntry& entry);
  void load_data(SymbolEntry& entry);
  const Scope& get_scope(const syntax::Statement& statement, std::size_t depth);
  Scope expand_loop(const Scope& outer, const syntax::Loop& loop);
  void infer_shape(SymbolEntry& entry);
  std::optional<Value> infer_right_side(const syntax::Statement& statement);
  void add_tables(SymbolEntry& entry, const syntax::Statement& statement);
  void index_tables(SymbolEntry& entry);

  // target_labels.cpp: the labels of each variable
  void set_axis(SymbolEntry& entry, std::size_t rank, std::size_t dimension, const Axis& axis) const;
  void set_axes(SymbolEntry& entry, const Axes& axes) const;
  void label_target_dimensions(SymbolEntry& entry);
  static void record_value_type(SymbolEntry& entry, Value& value, const Span& location);
  void reject_ambiguous_labels() const;

  // values.cpp: reading elements
  [[nodiscard]] bool is_observed(const SymbolEntry& entry, Position element) const;
  [[nodiscard]] static Position find_table(const SymbolEntry& entry, Position element);

  // batches.cpp: evaluating `=` statements
  Expr read_derived(StatementTable& table, const IndexList& elements);
  const Batch& evaluate_row(StatementTable& table, Position row);
  [[noreturn]] void throw_recurrence(const StatementTable& table, const Batch& batch) const;
  void run_frames(std::size_t base);
  void finish_frame();
  bool try_close_recurrence(const Frame& root);
  void unroll_frames(std::size_t first);
  void discard_frames(std::size_t first);
  Expr evaluate_batch(const StatementTable& table, const IndexList& rows);
  static void split_batch(StatementTable& table, const IndexList& rows, const IndexList& classes);
  static void refine_batches(StatementTable& table);

  // bind.cpp: the finished model
  void add_relations(std::size_t variable, SymbolEntry& entry, const StatementTable& table);
  void finalise_variable(SymbolEntry& entry);
  void add_estimate(const syntax::Estimate& estimate);

  Model model_;
  BindingMode mode_;
  Definitions definitions_;
  Interpreter interpreter_{definitions_, this};
  std::map<std::string, SymbolEntry, std::less<>> entries_;
  std::vector<SymbolEntry*> definition_order_;
  std::unordered_map<const syntax::Loop*, Scope> scopes_;
  std::vector<Frame> frames_;
  std::vector<Frame> open_frames_;  // finished, but dependent on the placeholder of a batch in `frames_`
  std::size_t nesting_depth_ = 0;
  Position started_batch_count_ = 0;
  std::map<Position, const SymbolEntry*> entries_by_address_;
  std::vector<std::pair<const syntax::Expression*, Labels>> adopted_labels_;
};

}  // namespace conjux
