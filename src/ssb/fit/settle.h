#pragma once

#include <optional>

#include "ssb/fit/signal.h"

namespace assay::ssb {

// A model, and how far the data support it.
struct Settled {
  Model model;
  Model unchecked;                  // the search's own, which may have terms that `model` drops
  double signal = 0;                // the attempt's
  int trusted_order = 0;            // 0 without a signal
  int fitted_order = 1;             // below the trusted order if the higher terms gained nothing
  double agreement = 0;             // as a share of the samples' power
  std::optional<double> explained;  // of the power above the noise, before any order was dropped
  bool depth_dropped = false;       // it was asked for, and the data show none
  bool halves_disagree = false;     // above the trusted order

  [[nodiscard]] bool explains_too_little() const {
    return explained && *explained < kLeastExplained;
  }
};

// Fits all the samples, at the highest order that passes the checks.
Settled settle(const Backend& backend, const Constraints& constraints, const Attempt& attempt);

}  // namespace assay::ssb
