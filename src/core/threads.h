#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "assay/core/execution.h"
#include "assay/core/image.h"
#include "core/function_ref.h"

namespace assay {

// Runs tasks in parallel, for kernels and jobs alike. Making or copying one takes nanoseconds and
// allocates nothing, so a kernel makes one for each call. A job has its Context make them.
class Threads {
 public:
  // Holds the threads of a job to their number, however deeply its loops nest.
  struct Arena;
  static std::shared_ptr<Arena> make_arena(int threads);

  // Tells one living thread from another.
  using Id = const void*;
  static Id current();

  // Progress goes to `execution`, under the name `stage`. Both must outlive this.
  Threads(const Execution& execution, std::string_view stage)
      : Threads(execution, stage, count_threads(execution), current(), nullptr) {}
  Threads(const Execution& execution, std::string_view stage, int count, Id caller, Arena* arena)
      : execution_(&execution), stage_(stage), count_(count), caller_(caller), arena_(arena) {}

  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] const Gpu& gpu() const { return execution_->gpu; }

  // For work too small to repay waking a thread.
  [[nodiscard]] Threads at_most(Index count) const {
    Threads fewer = *this;
    fewer.count_ = static_cast<int>(std::clamp<Index>(count, 1, count_));
    return fewer;
  }

  // Lets the caller cancel. Does nothing on another thread.
  void poll(double fraction) const;

  // Runs body(i, worker) for i in 0..tasks-1, in any order. No two of its calls at once share a
  // `worker`, which is below count().
  void for_each(Index tasks, FunctionRef<void(Index, int)> body) const;

  // Runs make(i) in parallel and hands the results to fold(i, result) in the order of i, so that
  // sums do not depend on the thread count. At most two results a thread exist at once.
  template <typename Make, typename Fold>
  void fold_in_order(Index tasks, const Make& make, const Fold& fold) const {
    const Index window = 2 * Index{count_};
    std::vector<std::optional<std::invoke_result_t<Make, Index>>> waiting(window);
    pipeline(
        tasks, window, [&](Index i) { waiting[i % window].emplace(make(i)); },
        [&](Index i) {
          fold(i, std::move(*waiting[i % window]));
          waiting[i % window].reset();
        });
  }

 private:
  [[nodiscard]] bool reports() const { return execution_->progress && current() == caller_; }

  // Task i + window is not made until task i has been folded.
  void pipeline(Index tasks, Index window, FunctionRef<void(Index)> make,
                FunctionRef<void(Index)> fold) const;

  const Execution* execution_;
  std::string_view stage_;
  int count_;
  Id caller_;
  Arena* arena_;
};

// One pointer for each thread that asks, null at first.
class ThreadSlots {
 public:
  ThreadSlots();
  ~ThreadSlots();

  [[nodiscard]] std::shared_ptr<void>& local() const;

 private:
  struct Table;
  std::unique_ptr<Table> table_;
};

// Scratch for each thread, made when that thread first asks for it. A task must not hold it across
// a parallel loop of its own, in which its thread may take up another task.
template <typename T>
class PerThread {
 public:
  PerThread() : make_([] { return T(); }) {}
  explicit PerThread(std::function<T()> make) : make_(std::move(make)) {}

  [[nodiscard]] T& local() const {
    std::shared_ptr<void>& own = slots_.local();
    if (!own) own = std::shared_ptr<T>(new T(make_()));  // make_shared would need T to move
    return *static_cast<T*>(own.get());
  }

 private:
  std::function<T()> make_;
  ThreadSlots slots_;
};

}  // namespace assay
