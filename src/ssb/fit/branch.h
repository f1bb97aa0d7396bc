#pragma once

#include "ssb/backend.h"

namespace assay::ssb {

// A model and the one 180 degrees away give images of opposite sign. Each verdict is 1 if atoms
// are positive under the model, -1 if they are negative, and 0 if the data do not say.
struct BranchEvidence {
  int by_skewness = 0;
  int by_dark_field = 0;  // 0 unless the scan resolves atoms
  double skewness = 0;

  [[nodiscard]] bool decided() const { return by_skewness != 0 || by_dark_field != 0; }
  [[nodiscard]] bool conflicting() const { return by_skewness * by_dark_field < 0; }
  [[nodiscard]] bool favours_other() const {
    return by_skewness == 0 && by_dark_field != 0 ? by_dark_field < 0 : skewness < 0;
  }
};

BranchEvidence weigh_branch(const Backend& backend, const CleanScan& scan, const Geometry& geometry,
                            const Model& model, const Calibration& calibration);

}  // namespace assay::ssb
