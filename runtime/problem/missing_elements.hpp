// The missing or undefined elements that latent indices can select.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "runtime/expr/traverse.hpp"
#include "runtime/model/missing_value.hpp"
#include "runtime/problem/problem.hpp"

namespace conjux {

bool is_span_within(const Span& inner, const Span& outer);

// A value far from any plausible one. A result that changes when an element reads as this depends on that element.
inline constexpr double kProbeValue = 1e30;

class MissingElements {
 public:
  explicit MissingElements(const Problem& problem);

  [[nodiscard]] std::size_t size() const { return elements_.size(); }

  // `e`, with the missing elements in its constant arguments replaced: the first `probe_count` of this set by
  // `probe_value`, and the others by a plausible value, so that states which select them have a positive density.
  // Returns nullopt if there are none.
  [[nodiscard]] std::optional<Expr> patch_arguments(const Expr& e, std::size_t probe_count = 0,
                                                    double probe_value = 0) const;
  // Applies patch_arguments to every node. It must not outlive this object.
  [[nodiscard]] Rewriter make_patch(std::size_t probe_count = 0, double probe_value = 0) const;

  // Throws Error for the first element that the model depends on, located in `statement` if it is indexed there.
  // `depends_on_first(n)` tests the first n elements, and is true for n = size().
  [[noreturn]] void reject_first_dependency(const std::function<bool(std::size_t)>& depends_on_first,
                                            const Span& statement = {}) const;

 private:
  [[nodiscard]] Expr patch_constant(const Expr& constant, std::size_t probe_count, double probe_value) const;

  const Model& model_;
  std::vector<MissingElement> elements_;  // sorted
  std::vector<double> fill_values_;       // one for each element
};

}  // namespace conjux
