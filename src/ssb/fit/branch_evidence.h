#pragma once

#include "ssb/fit/branch_losses.h"
#include "ssb/fit/branch_skewness.h"

namespace assay::ssb {

// All that the data say about the sign of the phase. Values are in standard errors, and are
// positive if matter is positive under the model.
struct BranchEvidence {
  static constexpr double kSignificant = 4;
  static constexpr double kDissent = 3;

  LossEvidence losses;
  SkewEvidence skew;

  [[nodiscard]] double absorption() const;
  [[nodiscard]] double skewness() const;

  // The signed root of twice the log likelihood ratio of the two branches, where the size of each
  // effect is unknown.
  [[nodiscard]] double score() const;

  // Whether any one measure is significantly against the best guess.
  [[nodiscard]] bool conflicting() const;
  [[nodiscard]] bool resolved() const;

  // The best guess, resolved or not.
  [[nodiscard]] bool favours_other() const;
};

BranchEvidence weigh_branch(const PreparedScan& prepared, const Model& model);

}  // namespace assay::ssb
