#pragma once

#include <vector>

#include "msrm/algebra.h"
#include "msrm/catalog.h"

namespace assay::msrm {

// The scored values, regrouped into full matrices so that no kernel needs a mask.
struct Panels {
  // Rows of one stream that some of its features have all observed.
  struct Pattern {
    Index stream;
    std::vector<Index> rows;  // positions among the stream's scored rows
  };
  struct Segment {
    Index pattern;
    MatrixXd values = {};  // row by feature
  };
  // Features of one pair with the same mask in every run, and few enough to stay in the cache.
  struct Panel {
    Index pair;
    std::vector<Index> features;
    std::vector<Segment> segments;
  };

  Panels() = default;
  // `scored` lists each stream's rows, and `scalings` has one entry for each pair.
  Panels(const Catalog& catalog, const std::vector<std::vector<Index>>& scored,
         const std::vector<Scaling>& scalings, Context& context);

  std::vector<Pattern> patterns;
  std::vector<Panel> panels;
};

}  // namespace assay::msrm
