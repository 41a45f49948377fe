// A model bound to its data: each statement is a table, with every derived quantity inlined.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lang/syntax.hpp"
#include "runtime/distributions/distribution.hpp"

namespace conjux {

struct ExprContext;

using Labels = std::shared_ptr<const std::vector<std::string>>;

struct Variable {
  std::string name;
  Span span;
  Shape shape;
  std::vector<Labels> labels;        // for each dimension that a factor indexes
  Position address = kInvalidIndex;  // of element 0 in the state, if any element is latent
  IndexedValues defined;             // the elements that have a value
  IndexList unobserved;              // those of them that are not data
  bool is_stochastic = false;
  Labels levels;  // of its values, if they are text

  [[nodiscard]] std::string format_element_name(std::size_t element) const;
  [[nodiscard]] Expr get_values(const IndexList& elements) const;
};

// low <= high in each element; a state that violates it has zero density.
struct BoundConstraint {
  Requirement requirement;
  Span span;
  bool is_on_value = false;  // of the variable itself, not of an argument
};

// A constraint that no inequality expresses, such as being an integer. Violating it is an error.
struct DomainConstraint {
  Array value;
  Constraint constraint = Constraint::Real;
  std::string subject;  // "the sd of Normal"
  Span span;
  Expr is_active = 1;  // in each row
};

// The right side of `~`: one distribution, or several branches indexed by `selector` (from 0).
struct DistributionSwitch {
  std::vector<Distribution> branches;
  Expr selector = 0;
  std::vector<BoundConstraint> bound_constraints;
  std::vector<DomainConstraint> domain_constraints;

  [[nodiscard]] const Family& get_family() const { return *branches.front().family; }
  [[nodiscard]] const Distribution* get_single_branch() const {
    return branches.size() == 1 ? branches.data() : nullptr;
  }
  // Applies `function` to each branch, and selects among the results row by row.
  [[nodiscard]] Expr select_by_branch(const std::function<Expr(const Distribution&)>& function) const;
};

enum class ObservationStatus : std::uint8_t { Observed, Latent, PartlyObserved };

// Rows of one `~` statement that have one shape and one status.
struct Relation {
  Span span;
  std::size_t variable = 0;
  ObservationStatus status = ObservationStatus::Latent;
  std::size_t row_count = 0;
  IndexList elements;  // of the variable, row by row
  Array value;
  DistributionSwitch distribution;

  [[nodiscard]] std::size_t get_width() const { return value.size(); }
  [[nodiscard]] Expr build_log_density() const;
  [[nodiscard]] Interval get_support() const;
  // The constraints on the arguments, then those on the value.
  [[nodiscard]] std::vector<BoundConstraint> collect_bound_constraints() const;
};

DistributionSwitch take_rows(DistributionSwitch distribution, const IndexList& rows);
Relation take_rows(Relation relation, const IndexList& rows);
Relation transform_expressions(Relation relation, const std::function<Expr(const Expr&)>& transform);

// Whether `relation` has latent values that I(,) truncates without renormalising their density.
bool has_unnormalised_truncation(const Relation& relation);
// The log of the integral of that unnormalised density.
Expr build_log_truncation_mass(const Relation& relation);

struct Estimate {
  Span span;
  std::string target;
  std::string text;  // of the statistic
  Expr estimand;
  Expr statistic;
};

// A sampled index and the extent that it must stay within.
struct SampledIndex {
  Column index;
  std::size_t extent = 0;
  Span span;
};

struct Model {
  std::shared_ptr<const syntax::Program> program;
  std::shared_ptr<ExprContext> context;  // of its expressions; each operation on the model runs in a child of it
  std::vector<std::shared_ptr<const Family>> families;  // those that the program defines
  std::vector<Variable> variables;                      // in the order in which the program defines them
  std::vector<Relation> relations;
  std::vector<Estimate> estimates;
  std::vector<SampledIndex> sampled_indices;
  std::size_t element_count = 0;  // in the state

  [[nodiscard]] const Variable* find_variable(std::string_view name) const;
  [[nodiscard]] const Variable& get_variable_at(Position address) const;
  [[nodiscard]] std::string format_address_name(Position address) const;
  [[nodiscard]] std::string format_row_name(const Relation& relation, std::size_t row) const;
  // The addresses of a relation's elements, observed or not. Its variable must have latent elements.
  [[nodiscard]] IndexList get_addresses(const Relation& relation) const;
  // The base names of the variables that contain any of `addresses`.
  [[nodiscard]] std::vector<std::string> find_variable_names(const IndexList& addresses) const;
};

}  // namespace conjux
