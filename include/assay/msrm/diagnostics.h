#pragma once

#include <span>

#include "assay/core/image.h"

namespace assay::msrm {

// Rank-normalised split R-hat and effective sample sizes, as in Vehtari et al. 2021.
struct Convergence {
  double r_hat = 0;
  double ess_bulk = 0;
  double ess_tail = 0;

  [[nodiscard]] bool passes() const { return r_hat <= 1.01 && ess_bulk >= 400 && ess_tail >= 200; }
};

// `draws` holds one chain after another, each of at least four. R-hat is NaN for a single chain.
Convergence diagnose(std::span<const double> draws, Index chains);

}  // namespace assay::msrm
