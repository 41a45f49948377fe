// Segmented stacks, for recursion whose depth follows the input. A recursive function starts with
//
//   if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return same_function(arguments); });
//
// so the stack that a host gives the library need not be large.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

namespace conjux::platform {

// Enough for any code between two checks. Eigen alone takes up to 256 KB.
inline constexpr std::size_t kMinStackReserve = std::size_t{512} << 10U;
// Enough for code that recurses over a syntax tree without checks. lang/limits.hpp bounds its depth.
inline constexpr std::size_t kTreeStackReserve = std::size_t{6} << 20U;

// Whether fewer than `reserve` bytes of this thread's stack may be left.
bool is_stack_low(std::size_t reserve = kMinStackReserve);

// Runs `function` on this thread, on a temporary stack that exceeds both reserves. Rethrows its exception.
void run_on_new_stack(const std::function<void()>& function);

template <class Function, class Result = std::invoke_result_t<Function&>>
[[gnu::noinline]] Result call_on_new_stack(Function function) {
  if constexpr (std::is_void_v<Result>) {
    run_on_new_stack(std::ref(function));
  } else if constexpr (std::is_reference_v<Result>) {
    return *call_on_new_stack([&] { return &function(); });
  } else {
    std::optional<Result> result;
    run_on_new_stack([&] { result.emplace(function()); });
    return std::move(*result);
  }
}

}  // namespace conjux::platform
