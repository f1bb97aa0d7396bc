#pragma once

#include <vector>

#include "ssb/fit/settle.h"

namespace assay::ssb {

struct Contest {
  Settled winner;
  std::vector<Settled> rivals;  // those that the data do not rule out, best first
};

// Settles each distinct peak that could win, of either handedness, and chooses among them.
Contest hold_contest(const PreparedScan& prepared, const Constraints& constraints,
                     const Attempt& attempt);

}  // namespace assay::ssb
