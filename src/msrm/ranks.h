#pragma once

#include <hwy/base.h>
#include <hwy/contrib/sort/vqsort.h>

#include <vector>

#include "assay/msrm/diagnostics.h"
#include "msrm/algebra.h"

namespace assay::msrm {

// Diagnoses one quantity after another, all with the same number of chains and draws.
class RankDiagnostics {
 public:
  RankDiagnostics(Index chains, Index draws);

  Convergence operator()(std::span<const double> values);

 private:
  struct Ranked {
    double value;
    Index place;  // in the split chains
  };

  void score(const std::vector<Ranked>& ranked);
  double tail_size(double limit, std::span<const double> values);

  Index chains_;
  Index draws_;
  std::vector<Index> sources_;         // of each place; an odd chain loses its middle draw
  std::vector<double> normal_scores_;  // by twice the rank, since ties share theirs
  hwy::Sorter sorter_;
  std::vector<hwy::K64V64> keys_;
  std::vector<Ranked> ranked_;
  std::vector<Ranked> folded_;
  MatrixXd halves_;
};

}  // namespace assay::msrm
