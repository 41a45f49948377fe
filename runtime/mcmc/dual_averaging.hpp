// Dual averaging of the log step size (Hoffman and Gelman, 2014).
#pragma once

#include <algorithm>
#include <cmath>

#include "runtime/types/tuning/nuts.hpp"

namespace conjux {

class DualAveraging {
 public:
  DualAveraging(double step_size, const DualAveragingTuning& tuning)
      : tuning_(tuning),
        shrinkage_target_(std::log(tuning.shrinkage_factor * step_size)),
        mean_log_step_(std::log(step_size)) {}

  // `acceptance_error` is the target minus the last acceptance rate. Returns the step size to try next.
  double update_step_size(double acceptance_error) {
    ++iteration_count_;
    mean_error_ += (acceptance_error - mean_error_) / (iteration_count_ + tuning_.t0);
    const double log_step = std::clamp(shrinkage_target_ - mean_error_ * std::sqrt(iteration_count_) / tuning_.gamma,
                                       tuning_.min_log_step, tuning_.max_log_step);
    mean_log_step_ = std::lerp(mean_log_step_, log_step, std::pow(iteration_count_, -tuning_.kappa));
    return std::exp(log_step);
  }
  [[nodiscard]] double get_averaged_step_size() const { return std::exp(mean_log_step_); }

 private:
  DualAveragingTuning tuning_;
  double shrinkage_target_;
  double mean_log_step_;
  double mean_error_ = 0;
  double iteration_count_ = 0;
};

}  // namespace conjux
