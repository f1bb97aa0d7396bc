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

}  // namespace assay::ssb
