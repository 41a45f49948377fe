#include "runtime/math/thread_pool.hpp"

#include <algorithm>
#include <latch>
#include <stdexcept>
#include <string>

#include "tests/catch.hpp"

namespace conjux {
namespace {

TEST_CASE("parallel_for calls each index once") {
  const std::size_t thread_count = GENERATE(1, 3);
  ThreadPool pool(thread_count);
  for (const std::size_t count : {0, 1, 2, 1000}) {
    std::vector<int> call_counts(count);
    pool.parallel_for(count, [&](std::size_t index, std::size_t thread_index) {
      call_counts[index] += thread_index < thread_count ? 1 : 0;
    });
    CHECK(call_counts == std::vector<int>(count, 1));
  }
}

TEST_CASE("A pool of one thread runs on the caller's") {
  std::vector<std::thread::id> ids(8);
  ThreadPool(1).parallel_for(ids.size(),
                             [&](std::size_t index, std::size_t) { ids[index] = std::this_thread::get_id(); });
  CHECK(std::ranges::count(ids, std::this_thread::get_id()) == 8);
}

TEST_CASE("A pool's threads run concurrently, and persist between loops") {
  ThreadPool pool(3);
  std::vector<int> loop_counts(3);
  for (int loop = 0; loop < 4; ++loop) {
    std::latch all_started(3);
    pool.parallel_for(3, [&](std::size_t, std::size_t thread_index) {
      thread_local int loop_count = 0;
      loop_counts[thread_index] = ++loop_count;
      all_started.arrive_and_wait();
    });
  }
  CHECK(loop_counts == std::vector{4, 4, 4});
}

TEST_CASE("parallel_for rethrows the exception of the lowest index, and the pool remains usable") {
  ThreadPool pool(3);
  const auto fail_from_five = [](std::size_t index, std::size_t) {
    if (index >= 5) throw std::runtime_error(std::to_string(index));
  };
  CHECK_THROWS_WITH(pool.parallel_for(100, fail_from_five), "5");
  CHECK_NOTHROW(pool.parallel_for(5, fail_from_five));
}

}  // namespace
}  // namespace conjux
