// Expressions as linear combinations of sufficient statistics of one element x: powers of x, log x and log(1 - x).
#pragma once

#include <map>

#include "runtime/analysis/element_set.hpp"
#include "runtime/distributions/family.hpp"

namespace conjux {

// The coefficient of each statistic that occurs.
using StatisticExpansion = std::map<Statistic, Expr>;

inline constexpr Statistic kOne{Statistic::Kind::Power, 0};
inline constexpr Statistic kIdentity{Statistic::Kind::Power, 1};
inline constexpr Statistic kLog{Statistic::Kind::Log};

// Zero if the statistic does not occur.
Expr get_coefficient(const StatisticExpansion& expansion, const Statistic& statistic);

// Thrown with the smallest subexpression that is not such a combination.
struct ExpansionError {
  Expr offending_term;
};

// Each row may read one element of the target.
class StatisticExpander {
 public:
  // Logs and roots are expanded only if the target is known to be positive.
  StatisticExpander(ElementSet& target, bool is_positive) : target_(target), is_positive_(is_positive) {}
  StatisticExpansion operator()(const Expr& e);

 private:
  StatisticExpansion compute_expansion(const Expr& e);
  StatisticExpansion expand_operation(const Expr& e);
  StatisticExpansion expand_scan(const Expr& e);
  StatisticExpansion expand_power(const Expr& source, const Expr& base, double exponent);
  StatisticExpansion expand_log(const Expr& source, const Expr& argument);
  StatisticExpansion expand_load(const Expr& load, const Statistic& statistic, const Expr& outside_value);
  StatisticExpansion expand_linear_node(const Expr& e, const std::function<StatisticExpansion(const Expr&)>& expand);

  ElementSet& target_;
  bool is_positive_;
  ExprMap<StatisticExpansion> cache_;
  ExprMap<StatisticExpansion> log_cache_;
};

}  // namespace conjux
