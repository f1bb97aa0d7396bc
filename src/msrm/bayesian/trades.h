#pragma once

#include "msrm/bayesian/path.h"

// Moves that change the path and the parameters together and leave the fit as it is, so that only
// the priors have a say. Gibbs steps alone take tiny steps along these.
namespace assay::msrm::bayesian {

class Trades {
 public:
  // `drawn` holds a draw from each of `paths`.
  Trades(const Design& design, const std::vector<Path>& paths, const Matrices& drawn,
         const VectorXd& x);

  // A constant moves from the offsets into the path.
  void shift(VectorXd& x, Random& random);

  // The factors are scaled, sheared and rotated, and the loadings undo it.
  void transform(VectorXd& x, Random& random);

 private:
  const Design& design_;
  VectorXd areas_;  // by feature
  // The prior's inner products of the factors' paths and, last, of a constant path.
  MatrixXd gram_;
  Index nodes_ = 0;
};

}  // namespace assay::msrm::bayesian
