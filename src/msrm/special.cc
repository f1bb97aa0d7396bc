#include "msrm/special.h"

#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <boost/math/special_functions/legendre.hpp>

namespace assay::msrm {
namespace {

namespace math = boost::math;
using Quiet = math::policies::policy<math::policies::overflow_error<math::policies::ignore_error>,
                                     math::policies::domain_error<math::policies::ignore_error>>;

}  // namespace

double normal_quantile(double probability) {
  return -std::numbers::sqrt2 * math::erfc_inv(2 * probability, Quiet());
}

double log_gamma(double x) { return math::lgamma(x, Quiet()); }

double digamma(double x) { return math::digamma(x, Quiet()); }

double gamma_tail(double shape) { return math::gamma_q_inv(shape, 1e-8, Quiet()); }

Rule gauss_legendre(Index order) {
  const int degree = static_cast<int>(order);
  Rule rule{std::vector<double>(order), std::vector<double>(order)};
  Index i = order / 2;
  for (const double zero : math::legendre_p_zeros<double>(degree)) {
    const double slope = math::legendre_p_prime(degree, zero);
    rule.points[i] = (1 + zero) / 2;
    rule.points[order - 1 - i] = (1 - zero) / 2;
    rule.weights[i] = rule.weights[order - 1 - i] = 1 / ((1 - zero * zero) * slope * slope);
    ++i;
  }
  return rule;
}

}  // namespace assay::msrm
