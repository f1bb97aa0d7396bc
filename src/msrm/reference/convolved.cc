#include "msrm/reference/convolved.h"

#include "core/numbers.h"
#include "msrm/special.h"

namespace assay::msrm::reference {
namespace {

Jet gamma_density(const Jet& x, const Jet& shape, const Jet& scale) {
  const Jet normaliser = shape.through(log_gamma(shape.value), digamma(shape.value));
  return exp((shape - 1) * log(x / scale) - x / scale - normaliser) / scale;
}

Jet gamma_end(const Jet& shape, const Jet& scale) {
  const double slope = (gamma_tail(shape.value + 1e-4) - gamma_tail(shape.value - 1e-4)) / 2e-4;
  return scale * shape.through(gamma_tail(shape.value), slope);
}

Jet bateman(const Jet& x, const Jet& rise, const Jet& decay) {
  const Jet y = (1 / rise - 1 / decay) * x;
  if (std::abs(y.value) > 0.5) return (exp(-x / decay) - exp(-x / rise)) / (decay - rise);
  Jet series = 1;
  for (int k = 20; k > 1; --k) series = 1 - y * series / k;
  return x * exp(-x / decay) / (rise * decay) * series;
}

Jet height(Family family, const std::vector<Jet>& p, const Jet& x) {
  if (family == Family::gaussian) return exp(-(x * x) / (2 * p[0] * p[0]));
  if (family == Family::bateman) return bateman(x, p[0], p[1]);
  const Jet peak = gamma_density(x, p[0], p[1]);
  return family == Family::gamma ? peak : peak - p[4] * gamma_density(x, p[2], p[3]);
}

std::vector<Jet> edges(Family family, const std::vector<Jet>& p) {
  if (family == Family::bateman) return {0, 1, 2, 3, 4, 6, 10, 20, 40, 60, 90};
  std::vector<Jet> all{-6, -4, -2, -1, 0, 1, 2, 4, 6};
  Jet unit = p[0];
  if (family != Family::gaussian) {
    all = {0, 0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1};
    unit = gamma_end(p[0], p[1]);
    if (family == Family::double_gamma) unit = larger(unit, gamma_end(p[2], p[3]));
  }
  for (Jet& edge : all) edge = edge * unit;
  return all;
}

Jet matern(const Jet& gap, const Jet& rate) {
  const Jet scaled = rate * (gap.value < 0 ? -gap : gap);
  return (1 + scaled) * exp(-scaled);
}

// exp(ν²/2 − νz) Φ(z − ν). Far out, where Φ underflows, Mills' ratio has an asymptotic series.
Jet weighted_cdf(const Jet& nu, const Jet& z) {
  const Jet w = z - nu;
  if (w.value > -20) {
    const double mass = normal_cdf(w.value);
    return exp(nu * nu / 2 - nu * z + w.through(std::log(mass), normal_density(w.value) / mass));
  }
  Jet series = 1;
  for (int odd = 23; odd > 0; odd -= 2) series = 1 - odd * series / (w * w);
  return -series * exp(-(z * z) / 2) / (kRootTwoPi * w);
}

Jet area(const Jet& width) {
  if (width.value == 0) return 1;
  return std::sqrt(2.0) * std::pow(kPi, 0.25) * sqrt(width / std::erf(6.0));
}

}  // namespace

Filter make_filter(Family family, const std::vector<Jet>& parameters, Index quadrature_order) {
  if (quadrature_order == 0)
    return family == Family::identity ? Filter() : Filter{parameters[0], parameters[1]};
  if (family == Family::identity) return {.lags = {0}, .weights = {1}};
  const Rule rule = gauss_legendre(quadrature_order);
  const std::vector<Jet> ends = edges(family, parameters);
  Filter filter;
  Jet energy;
  for (std::size_t panel = 1; panel < ends.size(); ++panel) {
    const Jet length = ends[panel] - ends[panel - 1];
    for (Index i = 0; i < quadrature_order; ++i) {
      const Jet x = ends[panel - 1] + rule.points[i] * length;
      const Jet g = height(family, parameters, x);
      filter.lags.push_back(x + parameters.back());
      filter.weights.push_back(rule.weights[i] * length * g);
      energy += rule.weights[i] * length * g * g;
    }
  }
  for (Jet& weight : filter.weights) weight = weight / sqrt(energy);
  return filter;
}

Jet convolved_matern(const Filter& a, const Filter& b, double gap, const Jet& length_scale) {
  const Jet rate = std::sqrt(3.0) / length_scale;
  if (!a.lags.empty()) {
    Jet sum;
    for (std::size_t i = 0; i < a.lags.size(); ++i) {
      for (std::size_t j = 0; j < b.lags.size(); ++j)
        sum += a.weights[i] * b.weights[j] * matern(gap - a.lags[i] + b.lags[j], rate);
    }
    return sum;
  }
  const Jet delta = gap - a.lag + b.lag;
  if (a.width.value == 0 && b.width.value == 0) return matern(delta, rate);
  const Jet sigma = sqrt(a.width * a.width + b.width * b.width);
  const Jet nu = rate * sigma;
  const Jet z = delta / sigma;
  const Jet f = (1 + rate * delta - nu * nu) * weighted_cdf(nu, z) +
                (1 - rate * delta - nu * nu) * weighted_cdf(nu, -z) +
                2 * nu * exp(-(z * z) / 2) / kRootTwoPi;
  return area(a.width) * area(b.width) * f;
}

}  // namespace assay::msrm::reference
