#pragma once

#include "assay/ssb/ssb.h"
#include "ssb/backend.h"

namespace assay::ssb {

// The first few samples of the search, which the result shows.
struct Strongest {
  static constexpr Index kCount = 4;

  Samples samples;
  double noise_floor;
};

// A scan made ready for its backend.
struct Problem {
  Context& context;
  const Backend& backend;
  const CleanScan& scan;
  const Geometry& geometry;
  const Calibration& calibration;
  std::optional<Strongest>& strongest;  // the search sets it
  bool uses_reference = false;
};

// Steps 2 to 7 of the search in docs/method.md.
Fit find_optics(const Problem& problem, const SearchOptions& options);

}  // namespace assay::ssb
