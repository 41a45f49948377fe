// The text of a progress bar.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace conjux {

// "sampling  ██████░░░░░░░░  42%  0:07"
std::string format_progress_line(std::string_view stage, double fraction_done, std::chrono::seconds elapsed);

}  // namespace conjux
