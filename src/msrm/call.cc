#include "msrm/call.h"

#include <numeric>

#include "core/reject.h"
#include "gpu/queue.h"

namespace assay::msrm {
namespace {

// Returns the backend's name.
std::string open_device(const Execution& execution) {
  if (execution.device == Device::reference)
    reject("msrm's reference gives values and gradients, as the dense form, and fits nothing.");
  if (execution.device != Device::cuda) return "cpu";
  const gpu::Queue opens_or_throws(execution.gpu);
  return "cuda";
}

}  // namespace

Call::Call(const Execution& execution, std::string stage)
    : context(execution), record_{open_device(execution), context.threads()} {
  begin(std::move(stage));
}

void Call::begin(std::string stage) { stage_.emplace(context, std::move(stage), record_.seconds); }

RunRecord Call::finish() {
  stage_.reset();
  return record_;
}

void run_tasks(const Execution& execution, std::string_view stage, Index count,
               FunctionRef<void(Index, LongTask&)> body) {
  open_device(execution);
  run_long_tasks(execution, stage, count, body);
}

std::vector<Index> choose_tasks(std::string_view what, Index count, std::span<const Index> only) {
  for (const Index index : only) require_range(what, index, 0, count - 1);
  if (!only.empty()) return {only.begin(), only.end()};
  std::vector<Index> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace assay::msrm
