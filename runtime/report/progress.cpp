#include "runtime/report/progress.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/report/layout.hpp"

namespace conjux {

std::string format_progress_line(std::string_view stage, double fraction_done, std::chrono::seconds elapsed) {
  constexpr std::size_t kBarWidth = 30;
  fraction_done = fraction_done > 0 ? std::min(fraction_done, 1.0) : 0;
  const auto filled_width = static_cast<std::size_t>(fraction_done * kBarWidth);
  return fmt::format("{:<9} {}{} {:3}%  {}:{:02}", stage, repeat_text("█", filled_width),
                     repeat_text("░", kBarWidth - filled_width), static_cast<int>(100 * fraction_done),
                     elapsed.count() / 60, elapsed.count() % 60);
}

}  // namespace conjux
