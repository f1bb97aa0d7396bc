#pragma once

#include <functional>
#include <string_view>

#include "core/context.h"

namespace assay {

// One long task's share of the threads. `advance` takes how much of it is done. Like the context's
// loops, it throws once the call is cancelled.
struct LongTask {
  Context& context;
  std::function<void(double)> advance;
};

// Runs restarts, chains and the like side by side. The caller's thread only reports progress, so
// it answers a cancellation however long a task takes. Each has a share of the memory; where that
// proves too small, the unfinished ones start again, fewer at a time.
void run_long_tasks(const Execution& execution, std::string_view stage, Index count,
                    FunctionRef<void(Index, LongTask&)> body);

}  // namespace assay
