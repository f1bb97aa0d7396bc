#include "core/long_tasks.h"

#include <atomic>
#include <chrono>
#include <future>
#include <numeric>

namespace assay {

void run_long_tasks(const Execution& execution, std::string_view stage, Index count,
                    FunctionRef<void(Index, LongTask&)> body) {
  constexpr std::chrono::milliseconds kReportEvery{20};
  struct Cancelled {};
  if (count == 0) return;
  const Context whole(execution);
  const int workers = static_cast<int>(std::min<Index>(whole.threads(), count));
  std::vector<std::atomic<double>> done(count);
  std::atomic<Index> next = 0;
  std::atomic<bool> cancelled = false;
  const auto check = [&](auto...) {
    if (cancelled) throw Cancelled();
  };
  const auto work = [&] {
    try {
      Context share({.device = execution.device,
                     .threads = whole.threads() / workers,
                     .memory_bytes = whole.memory_limit(),
                     .progress = check,
                     .gpu = execution.gpu});
      std::map<std::string, double> seconds;
      const Context::Stage polled(share, std::string(stage), seconds);
      for (Index i = next++; i < count; i = next++) {
        LongTask task{share, [&](double fraction) {
                        done[i] = fraction;
                        check();
                      }};
        body(i, task);
        task.advance(1);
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

}  // namespace assay
