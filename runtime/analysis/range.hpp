// Bounds on the values that an expression can take, over all its rows.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "runtime/expr/expr.hpp"
#include "runtime/expr/traverse.hpp"

namespace conjux {

// NaN is ignored: a state that yields it has zero density.
struct Range {
  double lower = -kInfinity;
  double upper = kInfinity;
  bool is_integer = false;

  [[nodiscard]] bool is_binary() const { return is_integer && lower >= 0 && upper <= 1; }
  friend Range operator|(const Range& a, const Range& b) {
    return {std::min(a.lower, b.lower), std::max(a.upper, b.upper), a.is_integer && b.is_integer};
  }
};

inline constexpr Range kEmptyRange{kInfinity, -kInfinity, true};

Range compute_constant_range(const Expr& e);

class RangeAnalyser {
 public:
  explicit RangeAnalyser(std::function<Range(const IndexList& elements)> get_element_range)
      : get_element_range_(std::move(get_element_range)) {}
  Range operator()(const Expr& e);

 private:
  Range compute_range(const Expr& e);
  Range compute_scan_range(const Expr& scan, const IndexList& rows);

  std::function<Range(const IndexList&)> get_element_range_;
  ExprCache<Range> cache_;
  ExprMap<std::vector<Range>> scan_row_ranges_;
};

}  // namespace conjux
