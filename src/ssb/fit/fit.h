#pragma once

#include "assay/ssb/ssb.h"
#include "ssb/fit/prepared_scan.h"
#include "ssb/fit/ranking.h"

namespace assay::ssb {

struct FoundOptics {
  Fit fit;
  Drawn strongest;  // the first kKeptSamples
};

// The search of docs/method.md. With `known`, whose rotation and handedness are taken as settled,
// it fits the peak that has them.
FoundOptics find_optics(const PreparedScan& prepared, const SearchOptions& options,
                        const std::optional<Optics>& known = {});

// Optics as they are given, with their scores on the data.
Fit score_optics(const PreparedScan& prepared, const Optics& optics, const Drawn& strongest);

}  // namespace assay::ssb
