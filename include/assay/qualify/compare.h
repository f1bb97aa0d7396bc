#pragma once

#include <functional>

#include "assay/qualify/plan.h"
#include "assay/qualify/record.h"

// Decides whether a candidate is right, and whether it is faster.
namespace assay::qualify {

struct Options {
  Clock clock = {};        // default: the steady clock
  Progress progress = {};  // called between timings; to cancel, throw

  // Given what has been measured, before a cancelled comparison throws.
  std::function<void(const Record&)> on_interrupt = {};
};

// Gates, calibrates, pairs and decides at each size. Whatever differs from `frozen`, before or
// after, disqualifies.
Record compare(const Plan& plan, const Manifest& frozen, const Options& options = {});
Record compare(const Plan& plan, const Options& options = {});

// The gates alone. A size that holds them is `passed`.
Record check(const Plan& plan, const Manifest& frozen, const Options& options = {});
Record check(const Plan& plan, const Options& options = {});

}  // namespace assay::qualify
