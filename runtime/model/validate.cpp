#include "runtime/model/validate.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "lang/error.hpp"
#include "runtime/distributions/distribution_sampler.hpp"
#include "runtime/expr/dynamic_gather.hpp"

namespace conjux {
namespace {

// Empty if `state` is null and `column` is not constant.
std::vector<double> evaluate_column(const Column& column, const State* state) {
  if (column.values.is_constant()) {
    std::vector<double> values(column.size);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = column.values.at(i);
    return values;
  }
  return state != nullptr ? evaluate(column, *state) : std::vector<double>{};
}

std::string format_values(std::span<const double> values) {
  constexpr std::size_t kMaxShown = 9;
  if (values.size() == 1) return fmt::format("{:.12g}", values[0]);
  return fmt::format("[{:.6g}{}]", fmt::join(values.first(std::min(values.size(), kMaxShown)), ", "),
                     values.size() > kMaxShown ? ", ..." : "");
}

std::string_view describe_constraint(Constraint constraint) {
  switch (constraint) {
    case Constraint::Positive:
      return "be positive";
    case Constraint::NonNegative:
      return "not be negative";
    case Constraint::Probability:
      return "be from 0 to 1";
    case Constraint::Integer:
      return "be an integer";
    case Constraint::Count:
      return "be a non-negative integer";
    case Constraint::Simplex:
      return "be probabilities that sum to 1";
    case Constraint::PositiveDefinite:
      return "be symmetric and positive definite";
    default:
      return "be a finite number";
  }
}

// For an array whose rows come from small tables, as in p[z[i], :], whether `is_valid` accepts all of those tables.
// False for any other array.
bool are_all_candidates_valid(const Array& array, const std::function<bool(const Array&)>& is_valid) {
  const Expr& e = array.cells;
  const std::size_t size = array.size();
  if (size == 1) return false;
  if (const auto numbers = e->kind == Kind::Load ? e->index.find_block_numbers(size) : std::nullopt) {
    const IndexList addresses = e->index.get_stored_values();
    const auto row_count = static_cast<std::size_t>(numbers->get_max()) + 1;
    return addresses.size() == row_count * size && is_valid({make_load(addresses), array.shape, row_count});
  }
  if (const auto gathered = match_gathered_arrays(array)) return is_valid(gathered->table);
  return e->kind == Kind::Select && find_row_scalar(array.with_values(e[0])) &&
         std::all_of(e->args.begin() + 1, e->args.end(),
                     [&](const Expr& branch) { return are_all_candidates_valid(array.with_values(branch), is_valid); });
}

void check_domain_constraint(const Model& model, const Relation& relation, const DomainConstraint& domain_constraint,
                             const State* state) {
  const Array& array = domain_constraint.value;
  const auto is_valid_table = [&](const Array& table) {
    const std::vector<double> rows = evaluate(table.to_column(), *state);
    for (std::size_t first = 0; first < rows.size(); first += table.size()) {
      if (!satisfies_constraint(domain_constraint.constraint, std::span(rows).subspan(first, table.size())))
        return false;
    }
    return true;
  };
  if (state != nullptr && are_all_candidates_valid(array, is_valid_table)) return;
  const std::size_t row_count = std::max(array.row_count, domain_constraint.is_active->row_count);
  const std::vector<double> values = evaluate_column(array.to_column(), state);
  const std::vector<double> is_active =
      evaluate_column({domain_constraint.is_active, domain_constraint.is_active->row_count}, state);
  for (std::size_t row = 0; row < row_count && !values.empty(); ++row) {
    const auto value = std::span(values).subspan(array.row_count == 1 ? 0 : row * array.size(), array.size());
    if ((!is_active.empty() && is_active[is_active.size() == 1 ? 0 : row] == 0) ||
        satisfies_constraint(domain_constraint.constraint, value))
      continue;
    const bool is_simplex = domain_constraint.constraint == Constraint::Simplex;
    throw Error(
        domain_constraint.span,
        fmt::format("for {}, {} must {}, but it is {}", model.format_row_name(relation, row), domain_constraint.subject,
                    describe_constraint(domain_constraint.constraint), format_values(value)),
        is_simplex ? fmt::format("These sum to {:.9g}; normalise(w) turns weights into probabilities.",
                                 std::accumulate(value.begin(), value.end(), 0.0))
                   : "Check the data and the formula that give it.");
  }
}

void check_bound_constraint(const Model& model, const Relation& relation, const BoundConstraint& bound_constraint,
                            const State* state) {
  const Requirement& requirement = bound_constraint.requirement;
  if (state == nullptr && !(requirement.low.cells.is_constant() && requirement.high.cells.is_constant())) return;
  const auto compare_with_low = [&](const Array& high) {
    return map(requirement.low, high, requirement.strict ? less : less_equal);
  };
  const auto is_valid_table = [&](const Array& table) {
    return std::ranges::count(evaluate(compare_with_low(table).to_column(), *state), 0.0) == 0;
  };
  if (state != nullptr && requirement.low.to_column().size == 1 &&
      are_all_candidates_valid(requirement.high, is_valid_table))
    return;
  const Array is_satisfied = compare_with_low(requirement.high);
  if (is_satisfied.cells.equals(1)) return;
  const std::vector<double> values = evaluate_column(is_satisfied.to_column(), state);
  const IndexList violations = IndexList::find_all(values.size(), [&](std::size_t i) { return values[i] == 0; });
  if (violations.empty()) return;
  const auto format_side = [&](const Array& a) {
    return format_values(evaluate_column(
        {take(broadcast_array(a, is_satisfied.row_count, is_satisfied.shape), IndexList::make_single(violations[0])),
         1},
        state));
  };
  const std::size_t row = violations[0] / is_satisfied.size();
  const std::string others_text =
      violations.size() > 1 ? fmt::format(" ({} more fail likewise)", violations.size() - 1) : "";
  const std::string inequality_text = fmt::format("it would need {} {} {}", format_side(requirement.low),
                                                  requirement.strict ? "<" : "<=", format_side(requirement.high));
  if (!bound_constraint.is_on_value) {
    throw Error(bound_constraint.span,
                fmt::format("for {}, {}: {}{}", model.format_row_name(relation, row), requirement.text, inequality_text,
                            others_text),
                "Check the data and the priors that give these values.");
  }
  throw Error(
      bound_constraint.span,
      fmt::format("{} is impossible: {}; {}{}", describe_row(model, relation, row, state != nullptr ? *state : State()),
                  requirement.text, inequality_text, others_text),
      "Check the data, or choose a distribution that allows such values.");
}

Constraint get_domain_constraint(Domain domain) {
  if (domain == Domain::Real) return Constraint::Real;
  if (domain == Domain::Integer) return Constraint::Integer;
  return domain == Domain::Simplex ? Constraint::Simplex : Constraint::PositiveDefinite;
}

// Checks the constraints on an observation that hold for all arguments.
void check_observation(const Model& model, const Relation& relation) {
  const Family& family = relation.distribution.get_family();
  Constraint constraint = get_domain_constraint(family.domain);
  if (relation.status == ObservationStatus::Latent ||
      (relation.status == ObservationStatus::PartlyObserved && constraint != Constraint::Integer))
    return;
  Array value = relation.value;
  if (relation.status == ObservationStatus::PartlyObserved)
    value.cells = make_constant(evaluate(value.to_column(), State(model.element_count)));
  if (relation.distribution.branches[0].censoring && constraint == Constraint::Real) constraint = Constraint::Any;
  check_domain_constraint(model, relation, {value, constraint, "a value of " + family.name, relation.span}, nullptr);
  if (!family.total || !family.is_discrete() || relation.status != ObservationStatus::Observed) return;
  const Array actual_total = make_scalar(sum(value));
  const Array expected_total = make_scalar(relation.distribution.select_by_branch(
      [](const Distribution& branch) { return branch.family->total(branch.get_arguments()); }));
  for (const Requirement& bound : {Requirement{actual_total, expected_total, "its total is too large"},
                                   Requirement{expected_total, actual_total, "its total is too small"}}) {
    check_bound_constraint(model, relation, {bound, relation.span, true}, nullptr);
  }
}

void check_density(const Model& model, const Relation& relation, const State* state) {
  const std::vector<double> density = evaluate_column({relation.build_log_density(), relation.row_count}, state);
  const auto non_finite = std::find_if(density.begin(), density.end(), [](double x) { return !std::isfinite(x); });
  if (non_finite == density.end()) return;
  throw Error(
      relation.span,
      fmt::format("{} has {} under this distribution",
                  describe_row(model, relation, non_finite - density.begin(), state != nullptr ? *state : State()),
                  *non_finite > 0   ? "infinite density"
                  : *non_finite < 0 ? "probability zero"
                                    : "no defined density"),
      "Check the data, or choose a distribution that allows such values.");
}

}  // namespace

std::string describe_row(const Model& model, const Relation& relation, std::size_t row, const State& state) {
  const Array value = take_rows(relation.value, IndexList::make_single(row));
  return fmt::format("{} = {}", model.format_row_name(relation, row),
                     format_values(evaluate_column({value.cells, value.size()}, &state)));
}

void validate_constants(const Model& model, const Relation& relation) {
  for (const DomainConstraint& domain_constraint : relation.distribution.domain_constraints)
    check_domain_constraint(model, relation, domain_constraint, nullptr);
  check_observation(model, relation);
  for (const BoundConstraint& bound_constraint : relation.collect_bound_constraints())
    check_bound_constraint(model, relation, bound_constraint, nullptr);
  if (relation.status == ObservationStatus::Observed) check_density(model, relation, nullptr);
}

bool is_unresolved_structural_constraint(const DomainConstraint& domain_constraint) {
  const Constraint constraint = domain_constraint.constraint;
  return !domain_constraint.value.cells.is_constant() &&
         (constraint == Constraint::Integer || constraint == Constraint::Count || constraint == Constraint::Simplex ||
          constraint == Constraint::PositiveDefinite);
}

void validate_structural_constraints(const Model& model, const Relation& relation, const State& state) {
  for (const DomainConstraint& domain_constraint : relation.distribution.domain_constraints) {
    if (is_unresolved_structural_constraint(domain_constraint))
      check_domain_constraint(model, relation, domain_constraint, &state);
  }
}

void validate_at_state(const Model& model, const Relation& relation, const State& state) {
  for (const DomainConstraint& domain_constraint : relation.distribution.domain_constraints)
    check_domain_constraint(model, relation, domain_constraint, &state);
  for (const BoundConstraint& bound_constraint : relation.collect_bound_constraints())
    check_bound_constraint(model, relation, bound_constraint, &state);
  check_density(model, relation, &state);
}

}  // namespace conjux
