#include "runtime/math/thread_pool.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

namespace conjux {

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(mutex_);
    is_shutting_down_ = true;
  }
  work_available_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::parallel_for(std::size_t count, const Task& task) {
  if (thread_count_ <= 1 || count <= 1) {
    for (std::size_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  start_workers(std::min(thread_count_, count) - 1);
  std::unique_lock lock(mutex_);
  task_ = &task;
  next_index_ = 0;
  end_index_ = count;
  work_available_.notify_all();
  run_tasks(0, lock);
  work_finished_.wait(lock, [&] { return running_count_ == 0; });
  if (exception_) std::rethrow_exception(std::exchange(exception_, nullptr));
}

void ThreadPool::start_workers(std::size_t worker_count) {
  try {
    while (workers_.size() < worker_count) workers_.emplace_back(&ThreadPool::run_worker, this, workers_.size() + 1);
  } catch (const std::system_error&) {
    thread_count_ = workers_.size() + 1;  // clusters limit threads, and no result depends on their number
  }
}

void ThreadPool::run_worker(std::size_t thread_index) {
  std::unique_lock lock(mutex_);
  while (true) {
    work_available_.wait(lock, [&] { return is_shutting_down_ || next_index_ < end_index_; });
    if (is_shutting_down_) return;
    run_tasks(thread_index, lock);
    work_finished_.notify_one();
  }
}

void ThreadPool::run_tasks(std::size_t thread_index, std::unique_lock<std::mutex>& lock) {
  while (next_index_ < end_index_) {
    const std::size_t index = next_index_++;
    const Task& task = *task_;
    std::exception_ptr exception;
    ++running_count_;
    lock.unlock();
    try {
      task(index, thread_index);
    } catch (...) {
      exception = std::current_exception();
    }
    lock.lock();
    --running_count_;
    if (exception && (!exception_ || index < failed_index_)) {
      exception_ = exception;
      failed_index_ = index;
      next_index_ = end_index_;
    }
  }
}

}  // namespace conjux
