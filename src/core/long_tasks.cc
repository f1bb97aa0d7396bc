#include "core/long_tasks.h"

#include <atomic>
#include <chrono>
#include <future>
#include <numeric>

#include "core/memory.h"
#include "core/os/memory.h"

namespace assay {
namespace {

// Runs those whose share in `done` is below 1.
void run_on_workers(const Execution& execution, const Context& whole, int workers,
                    std::string_view stage, std::vector<std::atomic<double>>& done,
                    FunctionRef<void(Index, LongTask&)> body) {
  constexpr std::chrono::milliseconds kReportEvery{20};
  struct Cancelled {};
  const Index count = std::ssize(done);
  std::atomic<Index> next = 0;
  std::atomic<bool> cancelled = false;
  const auto check = [&](auto...) {
    if (cancelled) throw Cancelled();
  };
  const auto work = [&] {
    try {
      Context share({.device = execution.device,
                     .threads = whole.threads() / workers,
                     .memory_bytes = std::max<Index>(whole.memory_limit() / workers, 1),
                     .progress = check,
                     .gpu = execution.gpu});
      std::map<std::string, double> seconds;
      const Context::Stage polled(share, std::string(stage), seconds);
      for (Index i = next++; i < count; i = next++) {
        if (done[i] == 1) continue;
        LongTask task{share, [&](double fraction) {
                        done[i] = std::min(fraction, 0.999);
                        check();
                      }};
        body(i, task);
        done[i] = 1;
        check();
      }
    } catch (const Cancelled&) {
      return;  // whatever cancelled the call has its own exception to give
    } catch (...) {
      cancelled = true;
      throw;
    }
  };
  std::vector<std::future<void>> running;
  try {
    while (std::ssize(running) < workers) running.push_back(std::async(std::launch::async, work));
    for (std::future<void>& worker : running) {
      do {
        const double total = std::accumulate(done.begin(), done.end(), 0.0);
        if (execution.progress) execution.progress(stage, total / static_cast<double>(count));
      } while (worker.wait_for(kReportEvery) != std::future_status::ready);
      worker.get();
    }
  } catch (...) {
    cancelled = true;
    throw;
  }
}

}  // namespace

void run_long_tasks(const Execution& execution, std::string_view stage, Index count,
                    FunctionRef<void(Index, LongTask&)> body) {
  if (count == 0) return;
  const Context whole(execution);
  std::vector<std::atomic<double>> done(count);
  for (int workers = static_cast<int>(std::min<Index>(whole.threads(), count));; workers /= 2) {
    try {
      return run_on_workers(execution, whole, workers, stage, done, body);
    } catch (const NotEnoughMemory&) {
      if (workers == 1) throw;
      os::return_freed_memory();
    }
  }
}

}  // namespace assay
