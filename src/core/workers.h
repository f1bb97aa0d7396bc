#pragma once

#include <tbb/parallel_for.h>
#include <tbb/partitioner.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <string_view>
#include <thread>

#include "assay/core/execution.h"
#include "assay/core/image.h"

namespace assay {

// The threads of a kernel that may last only microseconds, for which a Context costs too much.
class Workers {
 public:
  Workers(const Execution& execution, std::string_view stage)
      : progress_(execution.progress),
        pool_(execution.pool),
        gpu_(execution.gpu),
        stage_(stage),
        count_(count_threads(execution)) {}

  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] const Gpu& gpu() const { return gpu_; }

  // For work too small to repay waking a thread.
  [[nodiscard]] Workers at_most(Index count) const {
    Workers fewer = *this;
    fewer.count_ = static_cast<int>(std::clamp<Index>(count, 1, count_));
    return fewer;
  }

  // Lets the caller cancel. Does nothing on another thread.
  void poll(Index done, Index total) const {
    if (progress_ && std::this_thread::get_id() == caller_) {
      progress_(stage_, static_cast<double>(done) / static_cast<double>(total));
    }
  }

  // Runs body(i, worker) for i in 0..tasks-1, in any order. No two calls at once share a `worker`,
  // which is below count().
  template <typename Body>
  void for_each(Index tasks, const Body& body) const {
    std::atomic<Index> next = 0;
    const auto work = [&](int worker) {
      try {
        for (Index i = next++; i < tasks; i = next++) {
          body(i, worker);
          poll(i + 1, tasks);
        }
      } catch (...) {
        next = tasks;
        throw;
      }
    };
    const int workers = at_most(tasks).count();
    if (workers == 1) return work(0);
    if (pool_.run != nullptr) return run_on_pool(workers, work);
    tbb::parallel_for(0, workers, work, tbb::simple_partitioner());
  }

 private:
  // An exception must not pass through the pool.
  template <typename Work>
  void run_on_pool(int workers, const Work& work) const {
    std::atomic<int> joined = 0;
    std::atomic_flag failed;
    std::exception_ptr failure;
    auto join = [&] {
      try {
        if (const int worker = joined++; worker < workers) work(worker);
      } catch (...) {
        if (!failed.test_and_set()) failure = std::current_exception();
      }
    };
    pool_.run(
        pool_.context, workers, [](void* data) { (*static_cast<decltype(join)*>(data))(); }, &join);
    if (failure) std::rethrow_exception(failure);
  }

  const Progress& progress_;
  Pool pool_;
  Gpu gpu_;
  std::string_view stage_;
  int count_;
  std::thread::id caller_ = std::this_thread::get_id();
};

}  // namespace assay
