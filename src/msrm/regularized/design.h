#pragma once

#include <vector>

#include "msrm/panels.h"
#include "msrm/regularized/convolution.h"
#include "msrm/regularized/settings.h"

namespace assay::msrm::regularized {

inline constexpr double kEdgeTolerance = 1e-10;

// Data on a grid. Each row is multiplied by the root of its weight, so all that follows is plain
// least squares.
struct Design {
  struct Block {
    Index pair;
    Index run;
    Source source;
    Placement placement;
    double weight = 0;   // summed over its entries
    double entries = 0;  // observed and scored
    double energy = 0;   // the weighted sum of squares
  };

  // `scalings` goes by the catalog's pairs and `run_grids` by its runs.
  Design(const Settings& settings, const Catalog& catalog, const std::vector<Scaling>& scalings,
         std::vector<Grid> run_grids, Context& context);

  // How many runs' paths may be handed to the threads together. Throws if not even one fits.
  [[nodiscard]] Index runs_at_once(const Context& context) const;

  std::vector<Catalog::Pair> pairs;
  std::vector<bool> scored;  // by pair
  std::vector<std::string> runs;
  std::vector<Grid> grids;
  double latent_bytes;        // to solve the longest run
  std::vector<Block> blocks;  // by stream; some may have no rows
  Panels panels;
};

}  // namespace assay::msrm::regularized
