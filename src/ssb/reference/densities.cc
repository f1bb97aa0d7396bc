#include <cmath>

#include "core/numbers.h"
#include "ssb/fit/tpe.h"

namespace assay::ssb::reference {
namespace {

double log_density(const Mixture& mixture, double x) {
  const auto below = [](double z) { return std::erfc(-z / std::sqrt(2)) / 2; };
  double density = 0;
  for (std::size_t i = 0; i < mixture.means.size(); ++i) {
    const double mean = mixture.means[i];
    const double deviation = mixture.deviations[i];
    const double inside = below((1 - mean) / deviation) - below(-mean / deviation);
    density += mixture.weights[i] * std::exp(-square((x - mean) / deviation) / 2) /
               (std::sqrt(2 * kPi) * deviation * inside);
  }
  return std::log(density);
}

}  // namespace

Image<double> log_densities(std::span<const Mixture> mixtures, const Image<double>& points) {
  Image<double> result(points.shape);
  for (Index row = 0; row < points.shape.rows; ++row) {
    for (Index i = 0; i < points.shape.columns; ++i) {
      result(row, i) = log_density(mixtures[row], points(row, i));
    }
  }
  return result;
}

}  // namespace assay::ssb::reference
