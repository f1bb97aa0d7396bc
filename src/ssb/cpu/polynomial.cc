#include "ssb/cpu/polynomial.h"

#include <cmath>
#include <complex>

#include "core/numbers.h"

namespace assay::ssb::cpu {
namespace {

using ComplexPolynomial = Eigen::Matrix<std::complex<double>, kChiDegree + 1, kChiDegree + 1>;

// p times (x + i sign y).
ComplexPolynomial times_w(const ComplexPolynomial& p, double sign) {
  ComplexPolynomial product = ComplexPolynomial::Zero();
  product.bottomRows<kChiDegree>() += p.topRows<kChiDegree>();
  product.rightCols<kChiDegree>() += std::complex<double>(0, sign) * p.leftCols<kChiDegree>();
  return product;
}

const std::array<Polynomial, kCoefficients>& basis() {
  static const auto kBasis = [] {
    std::array<Polynomial, kCoefficients> polynomials;
    for (const auto& [n, m, index] : kTerms) {
      // |w|^(n+1-m) w^m is a product of n + 1 factors, each w or its conjugate.
      ComplexPolynomial term = ComplexPolynomial::Zero();
      term(0, 0) = 1;
      for (int factor = 0; factor <= n; ++factor)
        term = times_w(term, factor < (n + 1 - m) / 2 ? -1 : 1);
      polynomials[index] = term.real();
      if (m > 0) polynomials[index + 1] = term.imag();
    }
    return polynomials;
  }();
  return kBasis;
}

// Horner's steps, which turn p(x, y) into p(x + offset, y) along axis 0, or likewise along axis 1.
// The adjoint takes them backwards.
template <int kAxis, bool kAdjoint>
void shift(Polynomial& p, double offset) {
#pragma GCC unroll 6
  for (int round = 0; round < kChiDegree; ++round) {
    const int lowest = kAdjoint ? kChiDegree - 1 - round : round;
#pragma GCC unroll 6
    for (int step = 0; lowest + step < kChiDegree; ++step) {
      const int i = kAdjoint ? lowest + step : kChiDegree - 1 - step;
#pragma GCC unroll 6
      for (int j = 0; i + j < kChiDegree; ++j) {
        double& lower = kAxis == 0 ? p(i, j) : p(j, i);
        double& higher = kAxis == 0 ? p(i + 1, j) : p(j, i + 1);
        (kAdjoint ? higher : lower) += offset * (kAdjoint ? lower : higher);
      }
    }
  }
}

template <bool kAdjoint>
Polynomial shifted(Polynomial p, const Vector2& offset) {
  shift<0, kAdjoint>(p, offset[0]);
  shift<1, kAdjoint>(p, offset[1]);
  return p;
}

}  // namespace

Polynomial to_polynomial(const Coefficients& coefficients) {
  Polynomial sum = Polynomial::Zero();
  for (int i = 0; i < kCoefficients; ++i) sum += coefficients[i] * basis()[i];
  return sum;
}

Coefficients to_coefficient_gradient(const Polynomial& by_monomial) {
  Coefficients gradient;
  for (int i = 0; i < kCoefficients; ++i) gradient[i] = by_monomial.cwiseProduct(basis()[i]).sum();
  return gradient;
}

Polynomial sideband_phase(const Polynomial& chi, const Vector2& q, double sign) {
  return sign * (shifted<false>(chi, -sign * q) - chi);
}

Polynomial sideband_phase_adjoint(const Polynomial& by_monomial, const Vector2& q, double sign) {
  return sign * (shifted<true>(by_monomial, -sign * q) - by_monomial);
}

Vector2 gradient_at(const Polynomial& p, const Vector2& k) {
  const Polynomial about_k = shifted<false>(p, k);
  return {about_k(1, 0), about_k(0, 1)};
}

Vector2 sum_of_slopes(const Polynomial& p, const Polynomial& moments) {
  Vector2 sum = Vector2::Zero();
  for (int i = 0; i < kChiDegree; ++i) {
    for (int j = 0; i + j < kChiDegree; ++j)
      sum += moments(i, j) * Vector2((i + 1) * p(i + 1, j), (j + 1) * p(i, j + 1));
  }
  return sum;
}

Polynomial rotation_rate(const Polynomial& p) {
  Polynomial rate = Polynomial::Zero();
  for (int i = 0; i <= kChiDegree; ++i) {
    for (int j = 0; i + j <= kChiDegree; ++j) {
      if (j > 0) rate(i + 1, j - 1) += j * p(i, j);
      if (i > 0) rate(i - 1, j + 1) -= i * p(i, j);
    }
  }
  return rate;
}

PhaseInTurns::PhaseInTurns(const Polynomial& radians) {
  for (int i = 0; i < kChiDegree; ++i) {
    for (int j = 0; i + j < kChiDegree; ++j)
      terms[i][j] = static_cast<float>(radians(i, j) * (0.5 / kPi));
  }
}

}  // namespace assay::ssb::cpu
