#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "assay/msrm/regularized.h"
#include "core/long_tasks.h"

namespace assay::msrm {

// A context that the caller can cancel, with the time of each stage. It refuses a device that
// cannot be used, so its record names the one that ran.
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

// Restarts, chains and the like, side by side. It refuses the devices that a Call does.
void run_tasks(const Execution& execution, std::string_view stage, Index count,
               FunctionRef<void(Index, LongTask&)> body);

// `only` checked against `count`, or all of 0..count-1 when it is empty.
std::vector<Index> choose_tasks(std::string_view what, Index count, std::span<const Index> only);

}  // namespace assay::msrm
