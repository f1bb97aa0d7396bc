#include "jobs/msrm/budget.h"

#include <algorithm>
#include <chrono>

#include "core/memory.h"
#include "core/os/memory.h"

namespace assay::jobs {
namespace {

// The rest is for what the job takes between two looks at its memory.
constexpr double kWatchedShare = 0.96;

}  // namespace

double bytes_of(const msrm::Data& data) {
  std::size_t bytes = 0;
  for (const msrm::Stream& stream : data)
    bytes += stream.values.size_bytes() + stream.times.size_bytes() + stream.mask.size();
  return static_cast<double>(bytes);
}

Budget::Budget(Execution execution)
    : execution_(std::move(execution)),
      limit_(static_cast<Index>(kWatchedShare *
                                static_cast<double>(usable_memory(execution_.memory_bytes)))),
      resident_at_start_(os::resident_bytes()) {
  if (execution_.memory_bytes > 0) os::keep_no_large_blocks();
}

double Budget::held() const {
  return static_cast<double>(std::max<Index>(os::resident_bytes() - resident_at_start_, 0));
}

void Budget::require(std::string_view purpose, double bytes) const {
  os::return_freed_memory();
  require_memory(purpose, held() + bytes, limit_);
}

Execution Budget::rest(double set_aside) const {
  using Clock = std::chrono::steady_clock;
  require("the job", set_aside);
  Execution execution = execution_;
  execution.memory_bytes = std::max<Index>(limit_ - static_cast<Index>(held() + set_aside), 1);
  execution.progress = [this, due = Clock::now()](std::string_view stage, double fraction) mutable {
    if (execution_.progress) execution_.progress(stage, fraction);
    if (Clock::now() < due) return;
    due = Clock::now() + std::chrono::milliseconds(10);
    if (held() > static_cast<double>(limit_)) require("the job", 0);
  };
  return execution;
}

}  // namespace assay::jobs
