#pragma once

#include <tbb/parallel_for.h>
#include <tbb/parallel_pipeline.h>
#include <tbb/task_arena.h>

#include <atomic>
#include <chrono>
#include <map>
#include <string>
#include <thread>
#include <type_traits>
#include <utility>

#include "assay/core/execution.h"
#include "assay/core/image.h"

namespace assay {

// The threads, memory limit and progress callback of one job.
class Context {
 public:
  explicit Context(const Execution& execution);

  [[nodiscard]] int threads() const { return threads_; }
  [[nodiscard]] Index memory_limit() const { return memory_limit_; }
  [[nodiscard]] bool uses_gpu() const { return uses_gpu_; }
  [[nodiscard]] const Gpu& gpu() const { return gpu_; }

  // Names the work for the progress callback while it lives, and adds its duration to `seconds`.
  // Stages do not nest.
  class Stage {
   public:
    Stage(Context& context, std::string name, std::map<std::string, double>& seconds);
    ~Stage();
    Stage(const Stage&) = delete;
    Stage& operator=(const Stage&) = delete;

   private:
    double& seconds_;
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  };

  // Lets the caller cancel. Does nothing on a worker thread.
  void poll(double fraction = 0) const;

  // Runs body(i) for i in 0..count-1, in any order.
  template <typename Body>
  void for_each(Index count, const Body& body) {
    std::atomic<Index> done = 0;
    arena_.execute([&] {
      tbb::parallel_for(Index{0}, count, [&](Index i) {
        body(i);
        poll(static_cast<double>(++done) / static_cast<double>(count));
      });
    });
  }

  // Runs make(i) in parallel and hands the results to fold(i, result) in the order of i, so that
  // sums do not depend on the thread count. At most two results a thread exist at once.
  template <typename Make, typename Fold>
  void fold_in_order(Index count, const Make& make, const Fold& fold) {
    using Item = std::pair<Index, std::invoke_result_t<Make, Index>>;
    Index next = 0;
    const auto source = [&](tbb::flow_control& control) {
      if (next == count) control.stop();
      return next++;
    };
    const auto work = [&](Index i) {
      poll(static_cast<double>(i) / static_cast<double>(count));
      return Item(i, make(i));
    };
    const auto sink = [&](Item&& item) { fold(item.first, std::move(item.second)); };
    arena_.execute([&] {
      tbb::parallel_pipeline(
          2 * static_cast<std::size_t>(threads_),
          tbb::make_filter<void, Index>(tbb::filter_mode::serial_in_order, source) &
              tbb::make_filter<Index, Item>(tbb::filter_mode::parallel, work) &
              tbb::make_filter<Item, void>(tbb::filter_mode::serial_in_order, sink));
    });
  }

 private:
  int threads_;
  Index memory_limit_;
  bool uses_gpu_;
  Gpu gpu_;
  Progress progress_;
  tbb::task_arena arena_;
  std::string stage_;
  std::thread::id caller_;
};

}  // namespace assay
