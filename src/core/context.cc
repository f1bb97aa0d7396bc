#include "core/context.h"

#include <tbb/info.h>

#include <algorithm>

#include "core/memory.h"
#include "core/reject.h"

namespace assay {
namespace {

Index choose_memory(Index requested) {
  if (requested < 0) reject("The memory limit cannot be {} bytes.", requested);
  const Index available = available_memory();
  return requested == 0 ? available : std::min(requested, available);
}

}  // namespace

int count_threads(const Execution& execution) {
  if (execution.threads < 0) reject("The thread count cannot be {}.", execution.threads);
  const int cores = tbb::info::default_concurrency();
  return execution.threads == 0 ? cores : std::min(execution.threads, cores);
}

Context::Context(const Execution& execution)
    : threads_(count_threads(execution)),
      memory_limit_(choose_memory(execution.memory_bytes)),
      uses_gpu_(execution.device == Device::cuda),
      gpu_(execution.gpu),
      progress_(execution.progress),
      arena_(threads_) {}

void Context::poll(double fraction) const {
  if (progress_ && std::this_thread::get_id() == caller_) progress_(stage_, fraction);
}

Context::Stage::Stage(Context& context, std::string name, std::map<std::string, double>& seconds)
    : seconds_(seconds[name]) {
  context.stage_ = std::move(name);
  context.caller_ = std::this_thread::get_id();
}

Context::Stage::~Stage() {
  seconds_ += std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

}  // namespace assay
