#pragma once

#include <Eigen/Core>

#include <span>
#include <vector>

#include "assay/msrm/data.h"

namespace assay::msrm {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using Matrices = std::vector<MatrixXd>;
using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

inline Eigen::Map<const RowMajor> view(const Matrix& matrix) {
  return {matrix.values.data(), matrix.shape.rows, matrix.shape.columns};
}

inline Eigen::Map<const VectorXd> view(std::span<const double> values) {
  return {values.data(), std::ssize(values)};
}

inline Matrix to_matrix(const MatrixXd& values) {
  Matrix matrix({values.rows(), values.cols()});
  Eigen::Map<RowMajor>(matrix.values.data(), values.rows(), values.cols()) = values;
  return matrix;
}

inline std::span<const double> span_of(const VectorXd& values) {
  return {values.data(), static_cast<std::size_t>(values.size())};
}

inline std::vector<double> to_vector(const VectorXd& values) {
  return {values.begin(), values.end()};
}

// Eigen's decompositions are slow to compile, so they are compiled once, behind these.

// Eigenvalues in increasing order.
struct Spectrum {
  VectorXd values;
  MatrixXd vectors;
};
Spectrum symmetric_spectrum(const MatrixXd& symmetric);

// The lower factor. It is all NaN unless the matrix is positive definite.
MatrixXd cholesky(const MatrixXd& symmetric);
MatrixXd solve_lower(const MatrixXd& lower, const MatrixXd& right);
MatrixXd solve_lower_transposed(const MatrixXd& lower, const MatrixXd& right);
MatrixXd solve_positive(const MatrixXd& symmetric, const MatrixXd& right);

// The Q of a thin QR factorisation whose R has no negative diagonal entry.
MatrixXd orthonormal_basis(const MatrixXd& columns);

}  // namespace assay::msrm
