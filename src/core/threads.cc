// The only file that uses oneTBB.

#include "core/threads.h"

#include <tbb/enumerable_thread_specific.h>
#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/parallel_pipeline.h>
#include <tbb/partitioner.h>
#include <tbb/task_arena.h>

#include <atomic>
#include <exception>

#include "core/reject.h"

namespace assay {

struct Threads::Arena {
  tbb::task_arena threads;
};

struct ThreadSlots::Table {
  tbb::enumerable_thread_specific<std::shared_ptr<void>> slots;
};

namespace {

void run_within(Threads::Arena* arena, FunctionRef<void()> work) {
  if (arena == nullptr) return work();
  arena->threads.execute(work);
}

// An exception must not pass through the caller's pool.
void run_on_pool(const Pool& pool, int workers, FunctionRef<void(int)> work) {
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
  pool.run(
      pool.context, workers, [](void* data) { (*static_cast<decltype(join)*>(data))(); }, &join);
  if (failure) std::rethrow_exception(failure);
}

double fraction_of(Index done, Index total) {
  return static_cast<double>(done) / static_cast<double>(total);
}

}  // namespace

int count_threads(const Execution& execution) {
  if (execution.threads < 0) reject("The thread count cannot be {}.", execution.threads);
  const int cores = tbb::info::default_concurrency();
  return execution.threads == 0 ? cores : std::min(execution.threads, cores);
}

std::shared_ptr<Threads::Arena> Threads::make_arena(int threads) {
  return std::make_shared<Arena>(Arena{tbb::task_arena(threads)});
}

Threads::Id Threads::current() {
  thread_local char own = 0;
  return &own;
}

void Threads::poll(double fraction) const {
  if (reports()) execution_->progress(stage_, fraction);
}

void Threads::for_each(Index tasks, FunctionRef<void(Index, int)> body) const {
  // Neighbouring tasks often share cache lines, so a worker takes a run of them. The runs shorten
  // towards the end, so that all workers finish together.
  constexpr Index kRunsInAShare = 8;
  const int workers = at_most(tasks).count();
  std::atomic<Index> next = 0;
  std::atomic<bool> failed = false;
  const auto work = [&](int worker) {
    const bool reporting = reports();
    try {
      for (Index left = tasks - next; left > 0 && !failed; left = tasks - next) {
        const Index run = workers == 1 ? left : std::max<Index>(left / kRunsInAShare / workers, 1);
        const Index first = next.fetch_add(run);
        for (Index i = first; i < std::min(first + run, tasks) && !failed; ++i) {
          body(i, worker);
          if (reporting) execution_->progress(stage_, fraction_of(i + 1, tasks));
        }
      }
    } catch (...) {
      failed = true;
      throw;
    }
  };
  if (workers == 1) return work(0);
  if (arena_ == nullptr && execution_->pool.run != nullptr) {
    run_on_pool(execution_->pool, workers, work);
  } else {
    run_within(arena_, [&] { tbb::parallel_for(0, workers, work, tbb::simple_partitioner()); });
  }
  poll(1);  // on a busy machine the other threads may have taken every task
}

void Threads::pipeline(Index tasks, Index window, FunctionRef<void(Index)> make,
                       FunctionRef<void(Index)> fold) const {
  const auto work = [&](Index i) {
    poll(fraction_of(i, tasks));
    make(i);
    return i;
  };
  if (at_most(tasks).count() == 1) {
    for (Index i = 0; i < tasks; ++i) fold(work(i));
    return poll(1);
  }
  Index next = 0;
  const auto source = [&](tbb::flow_control& control) {
    if (next == tasks) control.stop();
    return next++;
  };
  const std::shared_ptr<Arena> own = arena_ == nullptr ? make_arena(count_) : nullptr;
  run_within(own ? own.get() : arena_, [&] {
    tbb::parallel_pipeline(
        window, tbb::make_filter<void, Index>(tbb::filter_mode::serial_in_order, source) &
                    tbb::make_filter<Index, Index>(tbb::filter_mode::parallel, work) &
                    tbb::make_filter<Index, void>(tbb::filter_mode::serial_in_order, fold));
  });
  poll(1);  // as in for_each
}

ThreadSlots::ThreadSlots() : table_(std::make_unique<Table>()) {}

ThreadSlots::~ThreadSlots() = default;

std::shared_ptr<void>& ThreadSlots::local() const { return table_->slots.local(); }

}  // namespace assay
