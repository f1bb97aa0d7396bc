#pragma once

#include "assay/ssb/ssb.h"
#include "ssb/fit/prepared_scan.h"
#include "ssb/fit/ranking.h"

namespace assay::ssb {

struct FoundOptics {
  Fit fit;
  Strongest strongest;
};

// Steps 2 to 7 of the search in docs/method.md.
FoundOptics find_optics(const PreparedScan& prepared, const SearchOptions& options);

struct Problem {
  Context& context;
  const Backend& backend;
  const CleanScan& scan;
  const Geometry& geometry;
  const Calibration& calibration;
  std::optional<Strongest>& strongest;
  bool uses_reference = false;
};

inline Fit find_optics(const Problem& problem, const SearchOptions& options) {
  const FoundOptics found =
      find_optics(PreparedScan{problem.context, problem.backend, problem.scan, problem.geometry,
                               problem.calibration, problem.uses_reference},
                  options);
  problem.strongest = found.strongest;
  return found.fit;
}

}  // namespace assay::ssb
