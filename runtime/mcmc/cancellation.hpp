// Cooperative cancellation of a computation.
#pragma once

#include <atomic>
#include <exception>
#include <stop_token>

namespace conjux {

// Unwinds a computation that cannot be resumed, such as planning. It is not an Error, so no fallback catches it.
class Cancelled final : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "the computation was cancelled"; }
};

struct Cancellation {
  const std::atomic<bool>* flag = nullptr;  // a signal handler can set a flag, but cannot use a std::stop_source
  std::stop_token token = {};

  [[nodiscard]] bool is_requested() const {
    return token.stop_requested() || (flag != nullptr && flag->load(std::memory_order_relaxed));
  }
  void throw_if_requested() const {
    if (is_requested()) throw Cancelled();
  }
};

}  // namespace conjux
