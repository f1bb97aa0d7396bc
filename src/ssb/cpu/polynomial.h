#pragma once

#include <Eigen/Core>

#include <array>

#include "ssb/stem.h"
#include "stem/optics/model.h"

// chi is a polynomial of degree six, so the kernels need no atan2 and no powers.
namespace assay::ssb::cpu {

inline constexpr int kChiDegree = kHighestOrder + 1;

// Entry (i, j) multiplies x^i y^j, where u = (x, y).
using Polynomial = Eigen::Matrix<double, kChiDegree + 1, kChiDegree + 1, Eigen::RowMajor>;

Polynomial to_polynomial(const Coefficients& coefficients);

// The adjoint of `to_polynomial`: a gradient by monomial becomes a gradient by coefficient.
Coefficients to_coefficient_gradient(const Polynomial& by_monomial);

// The two terms of conj Gamma(k, q) are sign A(k) A(k - sign q) exp(i theta), for sign = 1 and -1.
// This is theta = sign (chi(k - sign q) - chi(k)), as a polynomial in k of degree five.
Polynomial sideband_phase(const Polynomial& chi, const Vector2& q, double sign);

// The adjoint of `sideband_phase` with respect to chi.
Polynomial sideband_phase_adjoint(const Polynomial& by_monomial, const Vector2& q, double sign);

Vector2 gradient_at(const Polynomial& p, const Vector2& k);

// The weighted sum over some points of p's gradient, from the sums of their weights times x^i y^j.
Vector2 sum_of_slopes(const Polynomial& p, const Polynomial& moments);

// The rate at which p(k) changes as k turns about the origin.
Polynomial rotation_rate(const Polynomial& p);

// A phase polynomial as the kernels take it: single precision, in turns.
struct PhaseInTurns {
  explicit PhaseInTurns(const Polynomial& radians);

  std::array<std::array<float, kChiDegree>, kChiDegree> terms{};
};

}  // namespace assay::ssb::cpu
