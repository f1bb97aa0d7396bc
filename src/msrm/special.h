#pragma once

#include <cmath>
#include <numbers>
#include <vector>

#include "assay/core/image.h"

// Boost.Math is slow to compile, so it is compiled once, behind these.
namespace assay::msrm {

inline constexpr double kRootTwoPi = std::numbers::sqrt2 / std::numbers::inv_sqrtpi;

inline double normal_density(double x) { return std::exp(-x * x / 2) / kRootTwoPi; }
inline double normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

// Taken from the nearer tail, so that it keeps its precision far out.
inline double normal_mass(double low, double high) {
  return low >= 0 ? normal_cdf(-low) - normal_cdf(-high) : normal_cdf(high) - normal_cdf(low);
}

double normal_quantile(double probability);
double log_gamma(double x);
double digamma(double x);

// Where a unit-scale gamma distribution has 1e-8 of its mass left.
double gamma_tail(double shape);

// Gauss-Legendre on [0, 1], in increasing order.
struct Rule {
  std::vector<double> points;
  std::vector<double> weights;
};
Rule gauss_legendre(Index order);

}  // namespace assay::msrm
