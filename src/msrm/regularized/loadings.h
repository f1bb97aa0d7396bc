#pragma once

#include <vector>

#include "msrm/regularized/design.h"

// The passes over the data. Loadings are factor by feature, one matrix for each pair, and signals
// are factor by row, one for each block.
namespace assay::msrm::regularized {

// All that a block's misfit depends on while its loadings stay as they are.
struct Summary {
  // Neighbouring rows that observe the same features, with the Gram matrix of those loadings.
  struct Stretch {
    Index first;
    Index end;
    MatrixXd gram;
  };

  MatrixXd pull;  // each row's values times the loadings
  std::vector<Stretch> stretches = {};

  // The misfit of `signal` less that of zero, and half its gradient.
  [[nodiscard]] std::pair<double, MatrixXd> misfit(const MatrixXd& signal) const;
};

std::vector<Summary> summarize(const Design& design, const Matrices& loadings, Context& context);

// Solves for the loadings and summarises them, reading the data once. `ridges` goes by pair.
std::vector<Summary> solve_loadings(const Design& design, const Matrices& signals,
                                    const VectorXd& ridges, Matrices& loadings, Context& context);

struct Residuals {
  VectorXd misfits;  // by block, summed from the residuals themselves
  double relative_gradient;
};

Residuals measure_residuals(const Design& design, const Matrices& signals, const VectorXd& ridges,
                            const Matrices& loadings, Context& context);

// The signal at a segment's rows, row by factor.
MatrixXd gather(const Design& design, const Panels::Segment& segment, const Matrices& signals);

}  // namespace assay::msrm::regularized
