#pragma once

#include <vector>

#include "msrm/panels.h"
#include "msrm/r/convolution.h"

namespace assay::msrm::r {

inline constexpr double kEdgeTolerance = 1e-10;

// `settings` checked, with the responses and weights that `data` implies.
Settings complete(Settings settings, const Data& data);
void check_weights(const Weights& weights, const Responses& responses);

// Without the modalities of weight zero.
Data weighted_streams(const Settings& settings, Data data);

Grid make_grid(const Settings& settings, Interval domain);

// The range of lags that must lie inside the run for a row to count.
Interval edge_envelope(const Settings& settings, const std::string& modality);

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

  std::vector<Catalog::Pair> pairs;
  std::vector<bool> scored;  // by pair
  std::vector<std::string> runs;
  std::vector<Grid> grids;
  std::vector<Block> blocks;  // by stream; some may have no rows
  Panels panels;
};

}  // namespace assay::msrm::r
