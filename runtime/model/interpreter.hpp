// Translates syntax into expressions, vectorised over all rows of a loop.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lang/syntax.hpp"
#include "runtime/model/labels.hpp"
#include "runtime/model/model.hpp"

namespace conjux {

// The maximum number of elements in one array, and in one table of rows.
inline constexpr std::size_t kMaxElements = 50'000'000;
void check_size(double element_count, const Span& location);

// The rows of the enclosing loops, and the names that are local to them.
struct Scope {
  std::size_t row_count = 1;
  std::vector<std::pair<std::string, Value>> locals;

  [[nodiscard]] const Value* find_local(std::string_view name) const;
  [[nodiscard]] Scope select_rows(const IndexList& rows) const;
};

// Thrown when the rows of a scope differ in shape, so that each class must be evaluated separately.
struct RaggedShapes {
  IndexList classes;
};

// Calls `visit` with parts of the scope, and their rows in it, until none of them throws Ragged.
void for_each_uniform_partition(const Scope& scope, const std::function<void(const Scope&, const IndexList&)>& visit);

// Resolves the names in an expression.
class Environment {
 public:
  virtual ~Environment() = default;

  // Null if `name` is undefined. The shape of the result is known.
  virtual Variable* find_variable(const std::string& name) = 0;
  // As find_variable, but only the shape and levels are valid: data have those before their statements are processed.
  virtual const Variable* find_variable_metadata(const std::string& name) = 0;
  // With `allow_undefined`, an element that has no value reads as NaN.
  virtual Expr read_elements(const Variable& variable, const IndexList& elements, const syntax::Expression& reference,
                             bool allow_undefined) = 0;
  // For a derived variable, these two describe the elements that have been read.
  [[nodiscard]] virtual Labels get_levels(const Variable& variable) const = 0;
  [[nodiscard]] virtual bool is_logical(const Variable& /*variable*/) const { return false; }
  [[nodiscard]] virtual Axes get_axes(const Variable& variable) const;
  // Records that the codes of a factor with these `labels` index an unlabelled dimension. `variable` is null if
  // `indexed` indexes another kind of expression.
  virtual void adopt_labels(const syntax::Expression& /*indexed*/, Variable* /*variable*/, std::size_t /*dimension*/,
                            const Labels& /*labels*/) {}
  // Whether observed variables are read as latent.
  [[nodiscard]] virtual bool is_prior_mode() const { return false; }
  [[nodiscard]] virtual bool is_all_data(const Variable& variable) const = 0;
  [[nodiscard]] virtual std::vector<std::string> list_names() const = 0;
  // An arbitrary value in (0, 1) for a latent element, such that a simplex sums to one.
  [[nodiscard]] virtual double get_test_point(Position address) const = 0;
  virtual void record_sampled_index(SampledIndex index) = 0;
};

// What a program defines besides its variables.
struct Definitions {
  const syntax::Program* program = nullptr;
  std::vector<const Family*> families;

  [[nodiscard]] const Family* find_distribution_family(std::string_view name) const;
};

// A DistributionSwitch for each element of an array of shape `batch_shape`, in each of the scope's rows.
struct DistributionCall {
  DistributionSwitch distribution;
  Shape batch_shape;
  Shape event_shape;  // of one draw
  Axes axes;          // of `batch_shape`, then of `event_shape`
};

class Interpreter {
 public:
  // Without an environment, only local names exist. `make_variate` gives the values of uniform() and normal().
  Interpreter(const Definitions& definitions, Environment* environment,
              std::function<Expr(const std::string&)> make_variate = {})
      : definitions_(definitions), environment_(environment), make_variate_(std::move(make_variate)) {}

  Value evaluate_value(const syntax::Expression& e, const Scope& scope);
  Array evaluate_numeric(const syntax::Expression& e, const Scope& scope);
  // One constant integer per row.
  Expr evaluate_integer(const syntax::Expression& e, const Scope& scope, std::string_view role);
  // `target` is the shape that the draws must fill, if that is known. The arguments are aligned with its labels.
  DistributionCall evaluate_distribution(const syntax::Expression& e, const Scope& scope, const Shape* target,
                                         const Axes& target_axes = {}, const Labels& target_levels = nullptr);

  // The elements that constant indices select from an array, row by row; an empty index selects a full dimension.
  struct IndexSelection {
    std::vector<Value> indices;
    Shape shape;
    std::size_t row_count = 1;

    [[nodiscard]] Expr broadcast_index(std::size_t dimension) const;
    [[nodiscard]] IndexList compute_elements(const Shape& extents) const;
  };
  IndexSelection evaluate_selection(const syntax::Expression& indexed, const Scope& scope, const Shape& extents);

 private:
  [[nodiscard]] bool is_native() const { return definitions_.program->dialect == syntax::Dialect::Native; }
  // As evaluate_numeric, but keeps the labels of the dimensions.
  Value evaluate_operand(const syntax::Expression& e, const Scope& scope);
  void resolve_labels(Value& index, const Axis& axis, std::size_t extent, const syntax::Expression& indexed,
                      Variable* variable, std::size_t dimension);
  Value evaluate_name(const syntax::Expression& e, const Scope& scope);
  Value evaluate_index(const syntax::Expression& e, const Scope& scope);
  Value evaluate_range(const syntax::Expression& e, const Scope& scope);
  Value evaluate_list(const syntax::Expression& e, const Scope& scope);
  Value evaluate_conditional(const syntax::Expression& e, const Scope& scope);
  Value evaluate_call(const syntax::Expression& e, const Scope& scope);
  Value call_user_function(const syntax::Function& function, const syntax::Expression& e, const Scope& scope);
  std::optional<Value> call_special_form(const syntax::Expression& e, const Scope& scope);
  Value evaluate_distribution_function(const syntax::Expression& e, const Scope& scope);
  Variable* resolve_variable(const syntax::Expression& e, const Scope& scope);
  const Variable* resolve_variable_metadata(const syntax::Expression& e, const Scope& scope);
  Shape evaluate_shape(const syntax::Expression& e, const Scope& scope);
  void reject_summary_of_scalar(const syntax::Expression& call, std::span<const Value> arguments) const;

  struct UnbroadcastCall;
  UnbroadcastCall resolve_distribution(const syntax::Expression& e, const Scope& scope);

  const Definitions& definitions_;
  Environment* environment_;
  std::function<Expr(const std::string&)> make_variate_;
  std::vector<const syntax::Function*> call_stack_;
  std::size_t expansion_count_ = 0;  // function calls inlined under the outermost call
};

// "a number", "a vector of 3", "a 2 x 3 array"
std::string describe_shape(const Shape& shape);
// Ignores dimensions of size one.
bool is_same_shape(const Shape& a, const Shape& b);
// 1 where `e` is not zero.
Expr to_boolean(const Expr& e);

}  // namespace conjux
