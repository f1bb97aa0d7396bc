#include "msrm/jobs.h"

#include <future>
#include <numeric>

#include "core/reject.h"
#include "gpu/queue.h"

namespace assay::msrm {
namespace {

struct Cancelled {};

}  // namespace

void run_jobs(const Execution& execution, std::string_view stage, Index count,
              const std::function<void(Index, Job&)>& body) {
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
      Call call({execution.device,
                 whole.threads() / workers,
                 whole.memory_limit(),
                 check,
                 {},
                 execution.gpu},
                {});
      for (Index i = next++; i < count; i = next++) {
        Job job{call.context, [&](double fraction) {
                  done[i] = fraction;
                  check();
                }};
        body(i, job);
        job.advance(1);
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
      } while (worker.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready);
      worker.get();
    }
  } catch (...) {
    cancelled = true;
    throw;
  }
}

std::vector<Index> choose_jobs(std::string_view what, Index count, std::span<const Index> only) {
  for (const Index index : only) require_range(what, index, 0, count - 1);
  if (!only.empty()) return {only.begin(), only.end()};
  std::vector<Index> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

Call::Call(const Execution& execution, std::string stage) : context(execution) {
  if (context.uses_gpu()) {
    const gpu::Queue opens_or_throws(execution.gpu);
    record_.backend = "cuda";
  }
  if (execution.device == Device::reference)
    reject("msrm's reference gives values and gradients, as the dense form, and fits nothing.");
  record_.threads = context.threads();
  begin(std::move(stage));
}

void Call::begin(std::string stage) { stage_.emplace(context, std::move(stage), record_.seconds); }

RunRecord Call::finish() {
  stage_.reset();
  return record_;
}

}  // namespace assay::msrm
