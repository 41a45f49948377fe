// Worker threads that persist between parallel loops.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace conjux {

class ThreadPool {
 public:
  // Receives the loop index, and the index of its thread, which is below `thread_count` and is 0 for the caller's.
  using Task = std::function<void(std::size_t index, std::size_t thread_index)>;

  // `thread_count` includes the caller's thread. The others start when a loop first needs them.
  explicit ThreadPool(std::size_t thread_count) : thread_count_(thread_count) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // Calls `task` for each index below `count`, and returns when all have finished. After an exception no further index
  // starts, and that of the lowest index is rethrown. Not reentrant.
  void parallel_for(std::size_t count, const Task& task);

 private:
  void start_workers(std::size_t worker_count);
  void run_worker(std::size_t thread_index);
  void run_tasks(std::size_t thread_index, std::unique_lock<std::mutex>& lock);

  std::size_t thread_count_;
  std::vector<std::thread> workers_;
  std::mutex mutex_;  // guards the members below
  std::condition_variable work_available_;
  std::condition_variable work_finished_;
  const Task* task_ = nullptr;
  std::size_t next_index_ = 0;
  std::size_t end_index_ = 0;
  std::size_t running_count_ = 0;
  std::exception_ptr exception_;
  std::size_t failed_index_ = 0;
  bool is_shutting_down_ = false;
};

}  // namespace conjux
