#pragma once

#include "ssb/fit/branch_signal.h"

namespace assay::ssb {

// Matter that delays the wave also removes electrons from the disk. Each value is the slope of one
// such loss against the phase, less what the instrument could fake, in standard errors. It is
// positive if matter is positive under the model.
struct LossEvidence {
  double amplitude = 0;   // the log amplitude, as the method `complex` finds it
  double total = 0;       // the electrons that miss the whole detector
  double dark_field = 0;  // those that land outside the disk
};

LossEvidence weigh_losses(const PreparedScan& prepared, const Model& model,
                          const PhaseSignal& signal);

}  // namespace assay::ssb
