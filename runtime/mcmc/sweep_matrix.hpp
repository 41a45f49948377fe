// The marginal likelihood of a normal regression as the priors of its coefficients change, by Goodnight's sweep
// operator.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace conjux {

// The variance may be zero.
struct NormalPrior {
  double mean = 0;
  double variance = 0;
  // A prior that is wider than the likelihood is applied by pivoting, and a narrower one by a rank-one update. Either
  // can then be undone without cancellation.
  bool is_wide = false;
};

// Starts as the symmetric precision matrix of the likelihood, with the shift as an extra row. For a pivoted
// coefficient, the diagonal entry is then minus its posterior variance and the shift is its posterior mean. For any
// other, they are the precision and shift of an offset added to it, with the coefficients integrated out.
class SweepMatrix {
 public:
  void resize(std::size_t size);
  [[nodiscard]] std::size_t size() const { return size_; }
  double& operator()(std::size_t i, std::size_t j) { return entries_[j * stride_ + i]; }
  double operator()(std::size_t i, std::size_t j) const { return entries_[j * stride_ + i]; }
  double& get_shift(std::size_t j) { return (*this)(size_, j); }
  [[nodiscard]] double get_shift(std::size_t j) const { return (*this)(size_, j); }

  // Integrates coefficient j out, or undoes that.
  void pivot(std::size_t j);
  // The change in the log marginal likelihood if the prior of coefficient j were replaced.
  [[nodiscard]] double compute_log_ratio(std::size_t j, const NormalPrior& from, const NormalPrior& to) const;
  // Returns the number of passes over the matrix.
  int replace_prior(std::size_t j, const NormalPrior& from, const NormalPrior& to);
  // Turns standard normals into a draw from the normal with this precision and shift, and overwrites the matrix.
  // Returns false unless it is positive definite.
  bool draw_normal(std::span<double> values);

 private:
  // Subtracts column j times its transpose times `weight`, and column j times `shift_weight` from the shift.
  void subtract_outer_product(std::size_t j, double weight, double shift_weight);
  int convolve(std::size_t j, double mean, double variance);

  std::size_t size_ = 0;
  std::size_t stride_ = 0;
  std::vector<double> entries_;
  std::vector<double> column_;  // the weighted column of the last update
};

}  // namespace conjux
