#pragma once

#include "assay/ssb/ssb.h"
#include "ssb/fit/prepared_scan.h"
#include "ssb/fit/ranking.h"

namespace assay::ssb {

struct FoundOptics {
  Fit fit;
  Drawn strongest;  // the first kKeptSamples
};

// Steps 2 to 8 of the search in docs/method.md.
FoundOptics find_optics(const PreparedScan& prepared, const SearchOptions& options);

// Optics as they are given, with their scores on the data.
Fit score_optics(const PreparedScan& prepared, const Optics& optics, const Drawn& strongest);

}  // namespace assay::ssb
