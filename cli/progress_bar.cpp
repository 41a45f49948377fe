#include "cli/progress_bar.hpp"

#include <unistd.h>

#include <cstdio>
#include <string>

#include "runtime/api/conjux.hpp"

namespace conjux::cli {
namespace {

constexpr std::chrono::milliseconds kInitialDelay{400};
constexpr std::chrono::milliseconds kRedrawInterval{100};

void replace_line(const std::string& line) { std::fputs(("\r" + line + "\x1b[K").c_str(), stderr); }

}  // namespace

ProgressBar::ProgressBar()
    : is_terminal_(::isatty(STDERR_FILENO) != 0), next_redraw_time_(start_time_ + kInitialDelay) {}

void ProgressBar::update(std::string_view stage, double fraction_done) {
  if (!is_terminal_) return;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  const Clock::time_point now = Clock::now();
  if (!lock || now < next_redraw_time_) return;
  next_redraw_time_ = now + kRedrawInterval;
  is_visible_ = true;
  replace_line(
      format_progress_line(stage, fraction_done, std::chrono::duration_cast<std::chrono::seconds>(now - start_time_)));
}

void ProgressBar::clear() {
  const std::scoped_lock lock(mutex_);
  if (is_visible_) replace_line("");
  is_visible_ = false;
}

}  // namespace conjux::cli
