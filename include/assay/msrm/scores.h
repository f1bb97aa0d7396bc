#pragma once

#include <span>
#include <vector>

#include "assay/msrm/data.h"

// Anything that is undefined is NaN.
namespace assay::msrm {

struct Scores {
  double correlation = 0;  // this and r2 are means over the features that define them
  double r2 = 0;
  double mse = 0;
  Index observations = 0;
  Index timestamps = 0;
  Index undefined_correlations = 0;
  Index undefined_r2 = 0;
};

// Over the entries that `truth` marks as observed. `predicted` has the shape of its values.
Scores score_prediction(const Stream& truth, std::span<const double> predicted);

// These two take one stream for each participant, all of one shape, and compare each with the mean
// of the others on the entries that all have observed.

// Participant by feature.
Matrix temporal_isc(const Data& participants);

struct SegmentMatches {
  std::vector<Index> starts = {};
  std::vector<Index> candidates = {};  // the true window, and those that do not overlap it
  Matrix credit = {};                  // participant by window, shared among ties
  Matrix ties = {};
};

SegmentMatches time_segment_matching(const Data& participants, Index window_size,
                                     bool center_each_feature);

}  // namespace assay::msrm
