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

// Entry (a, i) is the coefficient of x^a in (x + offset)^i.
Polynomial expansion(double offset) {
  Polynomial binomials = Polynomial::Zero();
  binomials(0, 0) = 1;
  for (int i = 1; i <= kChiDegree; ++i) {
    binomials(0, i) = offset * binomials(0, i - 1);
    for (int a = 1; a <= i; ++a)
      binomials(a, i) = offset * binomials(a, i - 1) + binomials(a - 1, i - 1);
  }
  return binomials;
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
  const Polynomial along_x = expansion(-sign * q[0]).lazyProduct(chi);
  return sign * (along_x.lazyProduct(expansion(-sign * q[1]).transpose()) - chi);
}

Polynomial sideband_phase_adjoint(const Polynomial& by_monomial, const Vector2& q, double sign) {
  const Polynomial along_x = expansion(-sign * q[0]).transpose().lazyProduct(by_monomial);
  return sign * (along_x.lazyProduct(expansion(-sign * q[1])) - by_monomial);
}

Vector2 gradient_at(const Polynomial& p, const Vector2& k) {
  const Polynomial along_x = expansion(k[0]).lazyProduct(p);
  const Polynomial about_k = along_x.lazyProduct(expansion(k[1]).transpose());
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
