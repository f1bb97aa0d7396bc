#include "core/context.h"

#include <chrono>

#include "core/memory.h"

namespace assay {
namespace {

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

Context::Context(const Execution& execution)
    : execution_(execution), ledger_(usable_memory(execution.memory_bytes)) {
  execution_.threads = count_threads(execution);
  arena_ = Threads::make_arena(threads());
}

Context::Stage::Stage(Context& context, std::string name, std::map<std::string, double>& seconds)
    : seconds_(seconds[name]), start_(seconds_now()) {
  context.stage_ = std::move(name);
  context.caller_ = Threads::current();
}

Context::Stage::~Stage() { seconds_ += seconds_now() - start_; }

}  // namespace assay
