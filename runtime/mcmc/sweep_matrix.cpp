#include "runtime/mcmc/sweep_matrix.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/math/kernels.hpp"

namespace conjux {
namespace {

// The log expectation of exp(shift x - precision x^2 / 2) under Normal(mean, variance). A negative variance undoes a
// positive one.
double compute_log_expectation(double precision, double shift, double mean, double variance) {
  const double log_density_at_mean = mean * (shift - 0.5 * mean * precision);
  if (variance == 0) return log_density_at_mean;
  const double gradient = shift - mean * precision;
  const double inflation = 1 + variance * precision;
  return log_density_at_mean + 0.5 * (variance * gradient * gradient / inflation - std::log(inflation));
}

}  // namespace

void SweepMatrix::resize(std::size_t size) {
  size_ = size;
  stride_ = pad_to_lanes(size + 1);
  entries_.assign(stride_ * size, 0);
  column_.resize(stride_);
}

void SweepMatrix::subtract_outer_product(std::size_t j, double weight, double shift_weight) {
  for (std::size_t i = 0; i < size_; ++i) column_[i] = weight * (*this)(i, j);
  column_[size_] = shift_weight;
  for (std::size_t k = 0; k < size_; ++k) {
    const double multiplier = -(*this)(j, k);
    add_combination(&(*this)(0, k), column_.data(), &multiplier, size_ + 1, 1);
  }
}

void SweepMatrix::pivot(std::size_t j) {
  const double diagonal = (*this)(j, j);
  subtract_outer_product(j, 1 / diagonal, get_shift(j) / diagonal);
  const double sign = diagonal < 0 ? -1 : 1;
  for (std::size_t i = 0; i < size_; ++i) (*this)(i, j) = (*this)(j, i) = sign * column_[i];
  get_shift(j) = sign * column_[size_];
  (*this)(j, j) = -1 / diagonal;
}

int SweepMatrix::convolve(std::size_t j, double mean, double variance) {
  if (mean == 0 && variance == 0) return 0;
  const double inflation = 1 + variance * (*this)(j, j);
  subtract_outer_product(j, variance / inflation, (variance * get_shift(j) + mean) / inflation);
  return 1;
}

double SweepMatrix::compute_log_ratio(std::size_t j, const NormalPrior& from, const NormalPrior& to) const {
  if (!from.is_wide)
    return compute_log_expectation((*this)(j, j), get_shift(j), to.mean - from.mean, to.variance - from.variance);
  const double posterior_precision = -1 / (*this)(j, j);
  const double prior_precision = 1 / from.variance;
  const double precision = std::max(posterior_precision - prior_precision, 0.0);
  const double shift = get_shift(j) * posterior_precision - from.mean * prior_precision;
  return compute_log_expectation(precision, shift, to.mean, to.variance) -
         compute_log_expectation(precision, shift, from.mean, from.variance);
}

int SweepMatrix::replace_prior(std::size_t j, const NormalPrior& from, const NormalPrior& to) {
  if (!from.is_wide && !to.is_wide) return convolve(j, to.mean - from.mean, to.variance - from.variance);
  int pass_count = 0;
  if (from.is_wide) {
    pivot(j);
    (*this)(j, j) -= 1 / from.variance;
    get_shift(j) -= from.mean / from.variance;
    ++pass_count;
  } else {
    pass_count += convolve(j, -from.mean, -from.variance);
  }
  if (!to.is_wide) return pass_count + convolve(j, to.mean, to.variance);
  (*this)(j, j) = std::max((*this)(j, j), 0.0) + 1 / to.variance;
  get_shift(j) += to.mean / to.variance;
  pivot(j);
  return pass_count + 1;
}

// Gaussian elimination leaves each element's precision and shift given the later ones, with the earlier integrated out.
bool SweepMatrix::draw_normal(std::span<double> values) {
  for (std::size_t j = 0; j < size_; ++j) {
    const double diagonal = (*this)(j, j);
    if (!(diagonal > 0) || !std::isfinite(diagonal + get_shift(j))) return false;
    for (std::size_t k = j + 1; k < size_; ++k) {
      const double multiplier = -(*this)(k, j) / diagonal;
      add_combination(&(*this)(0, k), &(*this)(0, j), &multiplier, size_ + 1, 1);
    }
  }
  for (std::size_t j = size_; j-- > 0;) {
    double shift = get_shift(j);
    for (std::size_t k = j + 1; k < size_; ++k) shift -= (*this)(k, j) * values[k];
    values[j] = (shift + values[j] * std::sqrt((*this)(j, j))) / (*this)(j, j);
  }
  return true;
}

}  // namespace conjux
