#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "assay/msrm/regularized.h"
#include "core/context.h"

namespace assay::msrm {

// One long task's share of the threads. `advance` takes how much of it is done, and throws once
// the call is cancelled.
struct Job {
  Context& context;
  std::function<void(double)> advance;
};

// Runs restarts, chains and the like side by side. The caller's thread only reports progress, so
// it answers a cancellation however long a task takes.
void run_jobs(const Execution& execution, std::string_view stage, Index count,
              const std::function<void(Index, Job&)>& body);

// `only` checked against `count`, or all of 0..count-1 when it is empty.
std::vector<Index> choose_jobs(std::string_view what, Index count, std::span<const Index> only);

// A context that the caller can cancel, with the time of each stage.
class Call {
 public:
  Call(const Execution& execution, std::string stage);

  void begin(std::string stage);
  [[nodiscard]] RunRecord finish();

  Context context;

 private:
  RunRecord record_;
  std::optional<Context::Stage> stage_;
};

}  // namespace assay::msrm
