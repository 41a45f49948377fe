// Univariate's numerical results as nodes of an expression.
#include <cmath>
#include <mutex>

#include "runtime/distributions/univariate.hpp"
#include "runtime/expr/block_function.hpp"

namespace conjux {
namespace {

// Several threads evaluate a node concurrently, and each needs its own Univariate.
class UnivariatePool {
 public:
  UnivariatePool(const Family& family, std::vector<std::size_t> sizes) : family_(family), sizes_(std::move(sizes)) {}

  Univariate acquire() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return Univariate(family_, sizes_);
    Univariate last = std::move(idle_.back());
    idle_.pop_back();
    return last;
  }

  void release(Univariate univariate) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(univariate));
  }

 private:
  const Family& family_;
  std::vector<std::size_t> sizes_;
  std::mutex mutex_;
  std::vector<Univariate> idle_;
};

Expr make_rowwise_call(const std::string& name, const Distribution& distribution, const Expr& x, const Interval& bounds,
                       double (*function)(Univariate&, double)) {
  // Each element is a separate operand, so that finite differences can perturb it.
  std::vector<Expr> operands{x, bounds.lower, bounds.upper};
  std::vector<std::size_t> sizes;
  for (const Array& argument : distribution.arguments) {
    sizes.push_back(argument.size());
    for (std::size_t i = 0; i < argument.size(); ++i) operands.push_back(argument.get_element(i));
  }
  const std::size_t element_count = operands.size() - 3;
  // The sizes distinguish calls that partition the same elements differently.
  for (std::size_t k = 0; k < sizes.size(); ++k) {
    if (distribution.family->parameters[k].rank > 0) operands.emplace_back(static_cast<double>(sizes[k]));
  }
  const auto evaluate_row = [pool = std::make_shared<UnivariatePool>(*distribution.family, sizes), element_count,
                             function](std::span<const double> values) {
    if (std::isnan(values[0])) return kNaN;  // a row whose result is not used
    Univariate univariate = pool->acquire();
    univariate.set_arguments(values.subspan(3, element_count), values[1], values[2]);
    const double result = univariate.is_valid() ? function(univariate, values[0]) : kNaN;
    pool->release(std::move(univariate));
    return result;
  };
  return make_scalar_call(distribution.family->name + "." + name, distribution.family, evaluate_row,
                          std::move(operands));
}

}  // namespace

Expr numerical_log_cdf(const Distribution& distribution, const Expr& x, Tail tail) {
  if (tail == Tail::Lower)
    return make_rowwise_call("log_cdf", distribution, x, {}, [](Univariate& u, double x) { return u.log_cdf(x); });
  return make_rowwise_call("log_survival", distribution, x, {},
                           [](Univariate& u, double x) { return u.log_cdf(x, Tail::Upper); });
}

Expr numerical_quantile(const Distribution& distribution, const Expr& p) {
  return make_rowwise_call("quantile", distribution, p, distribution.truncation.value_or(Interval{}),
                           [](Univariate& u, double x) { return u.quantile(x); });
}

}  // namespace conjux
