#pragma once

#include "ssb/fit/branch_signal.h"

namespace assay::ssb {

// Separate atoms or particles make peaks on a flat ground, and so a phase that is skewed upwards.
// Each value is in standard errors, and is positive if matter is positive under the model.
struct SkewEvidence {
  double atoms = 0;      // of the high-passed phase; zero unless that is sparse
  double particles = 0;  // of the low-passed phase; zero unless that is sparse and shows no holes
  double grain = 0;      // of the high-passed phase, sparse or not; only good for a guess
};

SkewEvidence weigh_skewness(const PhaseSignal& signal, const Calibration& calibration);

}  // namespace assay::ssb
