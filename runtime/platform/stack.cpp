#include "runtime/platform/stack.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cerrno>
#include <cstdint>
#include <exception>
#include <memory>
#include <new>
#include <system_error>

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define CONJUX_HAS_ADDRESS_SANITIZER
#include <sanitizer/common_interface_defs.h>
#endif

namespace conjux::platform {
namespace {

constexpr std::size_t kSegmentSize = std::size_t{32} << 20U;  // only the pages that are accessed use memory
constexpr std::size_t kGuardSize = std::size_t{64} << 10U;

// The stack grows from `top` down to `bottom`.
struct StackBounds {
  std::uintptr_t bottom = 0;
  std::uintptr_t top = 0;
};

thread_local StackBounds current_bounds;  // `top` is 0 until the first query

// If the query fails, the result contains no frame.
StackBounds query_thread_bounds() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {.top = 1};
  void* bottom = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &bottom, &size);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<std::uintptr_t>(bottom), reinterpret_cast<std::uintptr_t>(bottom) + size};
}

struct SegmentCall {
  const std::function<void()>* function = nullptr;
  std::exception_ptr exception;
};

thread_local SegmentCall* pending_call = nullptr;  // makecontext cannot pass a pointer

void run_pending_call() {
#ifdef CONJUX_HAS_ADDRESS_SANITIZER
  const void* caller_bottom = nullptr;
  std::size_t caller_size = 0;
  __sanitizer_finish_switch_fiber(nullptr, &caller_bottom, &caller_size);
#endif
  SegmentCall& call = *std::exchange(pending_call, nullptr);
  try {
    (*call.function)();
  } catch (...) {
    call.exception = std::current_exception();
  }
#ifdef CONJUX_HAS_ADDRESS_SANITIZER
  __sanitizer_start_switch_fiber(nullptr, caller_bottom, caller_size);
#endif
}

// Returns whether `run_pending_call` ran. Separate, because the compiler treats getcontext like setjmp.
[[gnu::noinline]] bool switch_to_segment(void* segment) {
  ucontext_t caller{};
  ucontext_t callee{};
  if (getcontext(&callee) != 0) return false;
  callee.uc_stack.ss_sp = segment;
  callee.uc_stack.ss_size = kSegmentSize;
  callee.uc_link = &caller;
  makecontext(&callee, run_pending_call, 0);
#ifdef CONJUX_HAS_ADDRESS_SANITIZER
  void* fake_stack = nullptr;
  __sanitizer_start_switch_fiber(&fake_stack, segment, kSegmentSize);
#endif
  const int status = swapcontext(&caller, &callee);
#ifdef CONJUX_HAS_ADDRESS_SANITIZER
  __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
#endif
  return status == 0;
}

}  // namespace

bool is_stack_low(std::size_t reserve) {
  const auto frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  if (current_bounds.top == 0) current_bounds = query_thread_bounds();
  // A frame outside the bounds is on a coroutine of the host, whose size is unknown.
  return frame < current_bounds.bottom + reserve || frame > current_bounds.top;
}

void run_on_new_stack(const std::function<void()>& function) {
  void* const memory =
      mmap(nullptr, kSegmentSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  const std::unique_ptr<void, void (*)(void*)> segment(memory, [](void* start) { munmap(start, kSegmentSize); });
  if (mprotect(memory, kGuardSize, PROT_NONE) != 0) throw std::bad_alloc();

  SegmentCall call{&function, nullptr};
  pending_call = &call;
  const auto start = reinterpret_cast<std::uintptr_t>(memory);
  const StackBounds caller_bounds = std::exchange(current_bounds, {start + kGuardSize, start + kSegmentSize});
  const bool has_run = switch_to_segment(memory);
  current_bounds = caller_bounds;
  pending_call = nullptr;
  if (!has_run) throw std::system_error(errno, std::generic_category(), "cannot switch to a new stack");
  if (call.exception) std::rethrow_exception(call.exception);
}

}  // namespace conjux::platform
