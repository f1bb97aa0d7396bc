#pragma once

#include "msrm/algebra.h"

namespace assay::msrm::regularized {

// The lower half of a symmetric band matrix.
class Band {
 public:
  Band(Index size, Index width);

  // Entry `i` of this is row `column + i`, for i below the width.
  double* from_diagonal(Index column);

  [[nodiscard]] VectorXd multiply(const VectorXd& x) const;

  // Replaces the matrix by its Cholesky factor. False unless it is positive definite.
  bool factorize();
  [[nodiscard]] VectorXd solve(VectorXd x) const;

 private:
  [[nodiscard]] Eigen::Map<const VectorXd> below_diagonal(Index column) const;

  Index width_;
  MatrixXd columns_;
};

}  // namespace assay::msrm::regularized
