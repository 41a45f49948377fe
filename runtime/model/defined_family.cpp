#include "runtime/model/defined_family.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "lang/error.hpp"
#include "runtime/distributions/univariate.hpp"
#include "runtime/expr/context.hpp"
#include "runtime/expr/logarithm.hpp"
#include "runtime/expr/program.hpp"
#include "runtime/model/functions.hpp"
#include "runtime/platform/stack.hpp"

namespace conjux {
namespace {

using syntax::Expression;

class ClauseEvaluator {
 public:
  ClauseEvaluator(const syntax::DistributionDefinition& block, Definitions definitions)
      : block_(block), definitions_(std::move(definitions)) {}

  [[nodiscard]] Array evaluate_array(const Expression& e, Arguments arguments, const Array* x = nullptr,
                                     std::function<Expr(const std::string&)> make_variate = {}) const {
    Scope scope;
    for (std::size_t k = 0; k < arguments.arrays.size(); ++k)
      scope.locals.push_back({block_.parameters[k], {arguments.arrays[k]}});
    if (x != nullptr) scope.locals.push_back({block_.variable, {*x}});
    for (const auto& local : scope.locals) scope.row_count = std::max(scope.row_count, local.second.row_count);
    try {
      return Interpreter(definitions_, nullptr, std::move(make_variate)).evaluate_numeric(e, scope);
    } catch (const RaggedShapes&) {
      throw Error(e.span, "the sizes here vary with the arguments",
                  "Give every range in a distribution a fixed length.");
    }
  }

  [[nodiscard]] Expr evaluate_scalar(const Expression& e, Arguments arguments, const Array* x = nullptr,
                                     std::function<Expr(const std::string&)> make_variate = {}) const {
    const Array result = evaluate_array(e, arguments, x, std::move(make_variate));
    if (result.size() != 1) throw Error(e.span, "this must be one number, not " + describe_shape(result.shape));
    return result.cells;
  }

  // Comparisons are kept as inequalities, which the analysis can often prove.
  void add_requirement(const Expression& e, Arguments arguments, std::vector<Requirement>& requirements) const {
    if (platform::is_stack_low())
      return platform::call_on_new_stack([&] { return add_requirement(e, arguments, requirements); });
    const std::string text = fmt::format("{} requires {}", block_.name, e.span.get_text());
    const bool is_call = e.kind == syntax::Kind::Call;
    const bool is_ascending = is_call && (e.name == "<" || e.name == "<=");
    if (is_call && e.name == "and") {
      for (const Expression& part : e.children) add_requirement(part, arguments, requirements);
    } else if (is_ascending || (is_call && (e.name == ">" || e.name == ">="))) {
      const std::array sides{evaluate_array(e.children[is_ascending ? 0 : 1], arguments),
                             evaluate_array(e.children[is_ascending ? 1 : 0], arguments)};
      check_broadcast(sides, e.span);
      requirements.push_back({sides[0], sides[1], text, e.name.size() == 1});
    } else {
      const Array condition = evaluate_array(e, arguments);
      requirements.push_back({make_scalar(1), condition.with_values(to_boolean(condition.cells)), text});
    }
  }

 private:
  const syntax::DistributionDefinition& block_;
  Definitions definitions_;
};

// The `random` clause compiled for given argument sizes. The state holds the arguments, then the random variates.
class CompiledGenerator {
 public:
  CompiledGenerator(std::shared_ptr<const ClauseEvaluator> clauses, const syntax::DistributionDefinition& block,
                    Values values)
      : clauses_(std::move(clauses)) {
    std::vector<Array> arguments;
    for (std::size_t k = 0; k < values.arrays.size(); ++k) {
      const std::size_t size = values.arrays[k].size();
      arguments.push_back(
          {make_load(IndexList::make_strided(element_count_, size)), block.ranks[k] == 0 ? Shape{} : Shape{size}});
      sizes_.push_back(size);
      element_count_ += size;
    }
    const Expr draw = clauses_->evaluate_scalar(*block.random, {arguments}, nullptr, [this](const std::string& kind) {
      is_normal_.push_back(kind == "normal");
      return make_load(IndexList::make_single(element_count_++));
    });
    state_.emplace(element_count_);
    evaluator_.emplace(Program({{draw, 1}}), *state_);
  }

  [[nodiscard]] bool is_compiled_for(const ClauseEvaluator* clauses, Values values) const {
    const auto has_same_size = [](std::size_t size, std::span<const double> value) { return size == value.size(); };
    return clauses == clauses_.get() && std::equal(sizes_.begin(), sizes_.end(), values.arrays.begin(), has_same_size);
  }

  double draw(Random& random, Values values) {
    double* element = state_->data();
    for (const auto value : values.arrays) element = std::copy(value.begin(), value.end(), element);
    for (const bool is_normal : is_normal_) *element++ = is_normal ? random.normal() : random.uniform();
    evaluator_->run();
    return (*evaluator_)[0][0];
  }

 private:
  std::shared_ptr<const ClauseEvaluator> clauses_;
  std::vector<std::size_t> sizes_;
  std::vector<bool> is_normal_;
  std::size_t element_count_ = 0;
  std::optional<State> state_;
  std::optional<Evaluator> evaluator_;
};

// Whether a log probability is that of a sum or a difference, which loses its precision when it is small.
bool may_cancel(const Expr& log_probability) {
  const Expr& e = log_probability;
  if (e->kind == Kind::Select) return std::ranges::any_of(std::span(e->args).subspan(1), may_cancel);
  if (e.is(Op::Add) || e.is(Op::Sub)) return may_cancel(e[0]) || may_cancel(e[1]);
  return e.is(Op::Log1p) || (e.is(Op::Log) && (e[0].is(Op::Add) || e[0].is(Op::Sub) || e[0]->kind == Kind::Select));
}

// The log probability of `tail`, from the `cdf` clause at `x`. Where that is inaccurate, the density is integrated.
Expr make_log_tail(const Expr& cdf, Tail tail, const Distribution& density_only, const Expr& x) {
  Expr closed_form = make_stable_log(tail == Tail::Lower ? cdf : make_complement(cdf));
  const bool may_underflow = tail == Tail::Upper && closed_form.is(Op::Log1mExp);
  if (may_underflow && closed_form[0].is(Op::Neg) && closed_form[0][0].is(Op::Exp)) {
    const Expr log_hazard = closed_form[0][0][0];
    return if_else(less(log_hazard, -37), log_hazard, closed_form);
  }
  if (!may_underflow && !closed_form.is_constant() && !may_cancel(closed_form)) return closed_form;
  const Expr is_accurate = less(may_underflow ? -700 : -16, closed_form);
  if (is_accurate.equals(1)) return closed_form;
  return if_else(is_accurate, closed_form, numerical_log_cdf(density_only, if_else(is_accurate, kNaN, x), tail));
}

}  // namespace

Family make_user_defined_family(const syntax::DistributionDefinition& block, const Definitions& definitions) {
  const auto clauses = std::make_shared<const ClauseEvaluator>(block, definitions);
  Family family{.name = block.name, .domain = block.is_discrete ? Domain::Integer : Domain::Real};
  for (std::size_t k = 0; k < block.parameters.size(); ++k) {
    family.parameters.push_back({block.parameters[k], Constraint::Real, block.ranks[k]});
  }
  family.requirements = [clauses, &block](Arguments a) {
    std::vector<Requirement> requirements;
    for (const Expression& requirement : block.requirements) clauses->add_requirement(requirement, a, requirements);
    return requirements;
  };
  family.support = [clauses, &block](Arguments a) {
    return Interval{clauses->evaluate_scalar(block.lower, a), clauses->evaluate_scalar(block.upper, a)};
  };
  family.log_density = [clauses, &block](const Array& x, Arguments a) {
    std::vector<Expr> operands{x.cells};
    for (const Array& argument : a.arrays) operands.push_back(argument.cells);
    return stabilise_logs(clauses->evaluate_scalar(block.log_density, a, &x), operands);
  };
  if (block.cdf) {
    family.log_cdf = [clauses, &block, density_only = std::make_shared<const Family>(family)](const Expr& x,
                                                                                              Arguments a, Tail tail) {
      const Array point = make_scalar(x);
      return make_log_tail(clauses->evaluate_scalar(*block.cdf, a, &point), tail,
                           {density_only.get(), {a.arrays.begin(), a.arrays.end()}}, x);
    };
  }
  if (block.random) {
    family.draw = [clauses, &block](Random& random, Values a, std::span<double> x) {
      constexpr std::size_t kMaxCacheSize = 16;
      auto& generators = get_thread_workspace<std::vector<std::unique_ptr<CompiledGenerator>>>();
      auto cached = std::find_if(generators.begin(), generators.end(),
                                 [&](const auto& r) { return r->is_compiled_for(clauses.get(), a); });
      if (cached == generators.end()) {
        if (generators.size() == kMaxCacheSize) generators.clear();
        cached = generators.insert(generators.end(), std::make_unique<CompiledGenerator>(clauses, block, a));
      }
      x[0] = (*cached)->draw(random, a);
    };
  }
  return family;
}

}  // namespace conjux
