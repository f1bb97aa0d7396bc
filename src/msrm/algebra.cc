#include "msrm/algebra.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/QR>

namespace assay::msrm {

Spectrum symmetric_spectrum(const MatrixXd& symmetric) {
  const Eigen::SelfAdjointEigenSolver<MatrixXd> solver(symmetric);
  return {solver.eigenvalues(), solver.eigenvectors()};
}

MatrixXd cholesky(const MatrixXd& symmetric) {
  const Eigen::LLT<MatrixXd> factor(symmetric);
  MatrixXd lower = factor.matrixL();
  if (factor.info() != Eigen::Success) lower.setConstant(NAN);
  return lower;
}

MatrixXd solve_lower(const MatrixXd& lower, const MatrixXd& right) {
  return lower.triangularView<Eigen::Lower>().solve(right);
}

MatrixXd solve_lower_transposed(const MatrixXd& lower, const MatrixXd& right) {
  return lower.transpose().triangularView<Eigen::Upper>().solve(right);
}

MatrixXd solve_positive(const MatrixXd& symmetric, const MatrixXd& right) {
  const MatrixXd lower = cholesky(symmetric);
  return solve_lower_transposed(lower, solve_lower(lower, right));
}

MatrixXd orthonormal_basis(const MatrixXd& columns) {
  const Eigen::HouseholderQR<MatrixXd> factors(columns);
  MatrixXd basis = factors.householderQ() * MatrixXd::Identity(columns.rows(), columns.cols());
  for (Index i = 0; i < basis.cols(); ++i) {
    if (factors.matrixQR()(i, i) < 0) basis.col(i) *= -1;
  }
  return basis;
}

}  // namespace assay::msrm
