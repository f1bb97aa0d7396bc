#pragma once

#include "msrm/algebra.h"

// The dense kernels under both models, for operands that are a few to a few hundred wide.
namespace assay::msrm::cpu {

using In = const Eigen::Ref<const MatrixXd>&;
using Out = Eigen::Ref<MatrixXd>;

// c += scale a b
void add_product(double scale, In a, In b, Out c);

// c += scale a bᵀ
void add_outer(double scale, In a, In b, Out c);

// The same, on and below the diagonal. Up to kSpill entries above it in each column change too.
void add_lower_outer(double scale, In a, In b, Out c);
inline constexpr Index kSpill = 3;

// c = aᵀ b
void inner_products(In a, In b, Out c);

inline MatrixXd product(In a, In b) {
  MatrixXd c = MatrixXd::Zero(a.rows(), b.cols());
  add_product(1, a, b, c);
  return c;
}

inline MatrixXd inner_products(In a, In b) {
  MatrixXd c(a.cols(), b.cols());
  inner_products(a, b, c);
  return c;
}

// With e = values - design coefficients, sets moments = designᵀ e and returns the sum of e².
double residual_moments(In values, In design, In coefficients, Out moments);

// The first columns of a Cholesky factor, in place, of `panel` with `unit` added to its diagonal.
// `excess` gets each squared pivot less `unit`. It spills as above. False for a pivot that is not
// positive.
bool factor_panel(Out panel, double unit, double* excess);

// rows = rows lower⁻¹
void divide_by_lower(In lower, Out rows);

}  // namespace assay::msrm::cpu
