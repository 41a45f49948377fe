// A progress bar on standard error.
#pragma once

#include <chrono>
#include <mutex>
#include <string_view>

namespace conjux::cli {

// Shown only on a terminal, and only after an initial delay. Erased on destruction.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  // Thread-safe, and cheap enough for every iteration. `fraction_done` is in [0, 1].
  void update(std::string_view stage, double fraction_done);

  // Call it before printing anything else.
  void clear();

 private:
  using Clock = std::chrono::steady_clock;

  bool is_terminal_;
  std::mutex mutex_;
  Clock::time_point start_time_ = Clock::now();
  Clock::time_point next_redraw_time_;
  bool is_visible_ = false;
};

}  // namespace conjux::cli
