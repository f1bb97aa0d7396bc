#pragma once

#include <string>
#include <vector>

#include "ssb/fit/settle.h"

namespace assay::ssb {

struct Branch {
  Model model;
  bool resolved = false;
  std::vector<std::string> warnings;
};

// A model and the one 180 degrees away fit equally well, and give images of opposite sign. This
// takes the one in which matter is positive, unless the given values rule it out.
Branch choose_branch(const PreparedScan& prepared, const Constraints& constraints,
                     const Model& model, const Score& score);

}  // namespace assay::ssb
