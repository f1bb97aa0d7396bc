#pragma once

#include "ssb/fit/terms.h"

namespace assay::ssb {

struct DepthChoice {
  Estimate estimate;
  bool tried = false;
  // The estimate is thin, but a depth in place of its focal spread would fit as well.
  bool spread_may_be_depth = false;
};

// `thin`, or a fit with a depth and a tilt if that is better by more than they cost.
DepthChoice choose_depth(const Backend& backend, const Constraints& constraints,
                         const TermChooser& chooser, Estimate thin, int top_order);

// The depth that weakens the sidebands as much as a spread does, to second order.
double depth_like(double spread);

}  // namespace assay::ssb
