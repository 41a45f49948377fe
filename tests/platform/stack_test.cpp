// Recursion that is deeper than the thread's stack.
#include "runtime/platform/stack.hpp"

#include <array>
#include <stdexcept>
#include <thread>

#include "tests/catch.hpp"

namespace conjux::platform {
namespace {

// Each level holds 4 KB until the next returns.
std::size_t count_levels(std::size_t level_count, const std::function<void()>& at_bottom) {
  if (is_stack_low()) return call_on_new_stack([&] { return count_levels(level_count, at_bottom); });
  std::array<volatile char, 4096> frame{};
  if (level_count > 0) return count_levels(level_count - 1, at_bottom) + 1 + frame[level_count % frame.size()];
  at_bottom();
  return 0;
}

constexpr std::size_t kLevelCount = 20'000;  // 80 MB, in several segments

TEST_CASE("deep recursion continues on new stacks of the same thread") {
  std::thread::id bottom_thread;
  CHECK(count_levels(kLevelCount, [&] { bottom_thread = std::this_thread::get_id(); }) == kLevelCount);
  CHECK(bottom_thread == std::this_thread::get_id());
}

TEST_CASE("an exception propagates through new stacks, and the caller's stack is restored") {
  const bool was_low = is_stack_low();
  CHECK_THROWS_AS(count_levels(kLevelCount, [] { throw std::domain_error("at the bottom"); }), std::domain_error);
  CHECK(is_stack_low() == was_low);
}

TEST_CASE("a new stack has the larger reserve, and can return a reference") {
  CHECK_FALSE(call_on_new_stack([] { return is_stack_low(kTreeStackReserve); }));
  int value = 0;
  CHECK(&call_on_new_stack([&]() -> int& { return value; }) == &value);
}

}  // namespace
}  // namespace conjux::platform
