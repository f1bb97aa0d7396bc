#pragma once

#include <mutex>

#include "msrm/bayesian/objective.h"

namespace assay::msrm::bayesian {

struct Problem::Shared {
  explicit Shared(Design prepared) : design(std::move(prepared)), objective(design) {}

  const Design design;
  std::mutex mutex;
  Objective objective;  // kept for its storage, under the mutex
};

// Keeps the random streams of one seed apart.
enum Purpose : Index { kStarts, kChains, kPaths };

}  // namespace assay::msrm::bayesian
