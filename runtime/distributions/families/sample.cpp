// Indicators of a subset of `size` items, whose probability is proportional to the product of their p.
#include "runtime/distributions/families/common.hpp"
#include "runtime/expr/block_function.hpp"

namespace conjux::families {
namespace {

// Table of the log total weight of the k-subsets of the first n items.
class SubsetWeights {
 public:
  SubsetWeights(std::span<const double> p, double size)
      : p_(p), size_(static_cast<std::size_t>(size)), table_((p.size() + 1) * (size_ + 1), -kInfinity) {
    for (std::size_t n = 0; n <= p.size(); ++n) {
      get_entry(n, 0) = 0;
      for (std::size_t k = 1; k <= std::min(n, size_); ++k)
        get_entry(n, k) = special::log_add_exp(get_entry(n - 1, k), compute_log_weight_with_last(n, k));
    }
  }

  [[nodiscard]] double get_log_total() const { return table_.back(); }

  void draw(Random& random, std::span<double> x) {
    for (std::size_t n = p_.size(), k = size_; n > 0; --n) {
      const bool is_selected = k > 0 && random.exponential() >= get_entry(n, k) - compute_log_weight_with_last(n, k);
      x[n - 1] = is_selected ? 1 : 0;
      if (is_selected) --k;
    }
  }

 private:
  double& get_entry(std::size_t n, std::size_t k) { return table_[n * (size_ + 1) + k]; }
  double compute_log_weight_with_last(std::size_t n, std::size_t k) {
    return get_entry(n - 1, k - 1) + std::log(p_[n - 1]);
  }

  std::span<const double> p_;
  std::size_t size_;
  std::vector<double> table_;
};

}  // namespace

Family sample() {
  return {
      .name = "Sample",
      .parameters = {{"p", Constraint::Simplex, 1}, {"size", Constraint::Count}},
      .domain = Domain::Integer,
      .rank = 1,
      .shape = get_argument_shape<0>,
      .requirements =
          [](Arguments a) {
            const Expr available_count = sum(a.arrays[0].with_values(less(0, a[0])));
            return std::vector<Requirement>{{make_scalar(a[1]), make_scalar(available_count),
                                             "size must not be above the number of items with p > 0"}};
          },
      .support = get_unit_interval,
      .total = get_argument<1>,
      .log_density =
          [](const Array& x, Arguments a) {
            std::vector<Expr> operands{a[1]};
            for (std::size_t i = 0; i < a.arrays[0].size(); ++i) operands.push_back(a.arrays[0].get_element(i));
            const auto log_normaliser = [](std::span<const double> values) {
              return values[0] >= 0 && values[0] < static_cast<double>(values.size())
                         ? SubsetWeights(values.subspan(1), values[0]).get_log_total()
                         : kNaN;
            };
            return sum(multiply_elementwise(x, log_elementwise(a.arrays[0]))) -
                   make_scalar_call("Sample.log_normaliser", nullptr, log_normaliser, operands);
          },
      .draw = [](Random& random, Values a, std::span<double> x) { SubsetWeights(a.arrays[0], a[1]).draw(random, x); },
      .examples = {{{0.1, 0.4, 0.2, 0.3}, {2}}},
  };
}

}  // namespace conjux::families
