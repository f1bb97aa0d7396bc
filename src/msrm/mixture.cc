#include "assay/msrm/mixture.h"

#include <Eigen/Core>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/context.h"
#include "core/numbers.h"
#include "core/reject.h"
#include "msrm/special.h"

namespace assay::msrm {
namespace {

constexpr int kMostQuantileSteps = 200;

void require_probability(double probability) {
  if (!(probability > 0 && probability < 1))
    reject("The probability must lie strictly between 0 and 1, not {:g}.", probability);
}

// Newton's method, bisecting where it would leave the components' own quantiles.
double solve_quantile(const Eigen::ArrayXd& means, const Eigen::ArrayXd& sds, double probability,
                      double score) {
  const Eigen::ArrayXd own = means + score * sds;
  if (own.hasNaN()) return NAN;
  double low = own.minCoeff();
  double high = own.maxCoeff();
  const double tolerance = 1e-13 * (high - low);
  double x = own.mean();
  for (int step = 0; step < kMostQuantileSteps && high - low > tolerance; ++step) {
    double excess = 0;
    double density = 0;
    for (Index i = 0; i < means.size(); ++i) {
      const double z = sds[i] > 0 ? (x - means[i]) / sds[i] : std::copysign(INFINITY, x - means[i]);
      excess += normal_cdf(z) - probability;
      if (sds[i] > 0) density += normal_density(z) / sds[i];
    }
    (excess < 0 ? low : high) = x;
    const double next = x - excess / density;
    if (std::abs(next - x) <= tolerance) return next;
    x = next > low && next < high ? next : (low + high) / 2;
  }
  return x;
}

}  // namespace

Mixture::Mixture(std::vector<Component> components) : components_(std::move(components)) {
  if (components_.empty() || std::ranges::any_of(components_, [&](const Component& own) {
        return own.means.size() != entries() || own.variances.size() != entries();
      }))
    reject("A mixture needs components, each with a mean and a variance for every entry.");
}

template <typename Term>
std::vector<double> Mixture::average(const Term& term) const {
  std::vector<double> sums(entries());
  for (const auto& [means, variances] : components_) {
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += term(i, means[i], variances[i]);
  }
  for (double& sum : sums) sum /= static_cast<double>(components_.size());
  return sums;
}

std::vector<double> Mixture::mean() const {
  return average([](std::size_t, double own_mean, double) { return own_mean; });
}

std::vector<double> Mixture::variance() const {
  return average([center = mean()](std::size_t i, double own_mean, double own_variance) {
    return own_variance + square(own_mean - center[i]);
  });
}

std::vector<double> Mixture::standard_deviation() const {
  std::vector<double> spreads = variance();
  for (double& spread : spreads) spread = std::sqrt(spread);
  return spreads;
}

std::vector<double> Mixture::within_variance() const {
  return average([](std::size_t, double, double own_variance) { return own_variance; });
}

std::vector<double> Mixture::between_variance() const {
  return average([center = mean()](std::size_t i, double own_mean, double) {
    return square(own_mean - center[i]);
  });
}

std::vector<double> Mixture::quantile(double probability) const {
  require_probability(probability);
  const double score = normal_quantile(probability);
  std::vector<double> quantiles(entries());
  Context({}).for_each(std::ssize(quantiles), [&](Index i) {
    Eigen::ArrayXd means(components_.size());
    Eigen::ArrayXd sds(components_.size());
    for (Index c = 0; c < means.size(); ++c) {
      means[c] = components_[c].means[i];
      sds[c] = std::sqrt(components_[c].variances[i]);
    }
    quantiles[i] = solve_quantile(means, sds, probability, score);
  });
  return quantiles;
}

std::array<std::vector<double>, 2> Mixture::interval(double probability) const {
  require_probability(probability);
  return {quantile((1 - probability) / 2), quantile((1 + probability) / 2)};
}

std::vector<double> Mixture::log_density(std::span<const double> values) const {
  if (values.size() != entries())
    reject("The mixture has {} entries, not {}.", entries(), values.size());
  const auto own_log = [&](std::size_t i, double own_mean, double own_variance) {
    if (own_variance == 0) reject("A density needs positive variances; ask for include_noise.");
    return -(square(values[i] - own_mean) / own_variance +
             std::log(2 * std::numbers::pi * own_variance)) /
           2;
  };
  // Densities are taken relative to the largest, so that far tails do not underflow.
  std::vector<double> largest(entries(), -INFINITY);
  for (const auto& [means, variances] : components_) {
    for (std::size_t i = 0; i < entries(); ++i)
      largest[i] = std::max(largest[i], own_log(i, means[i], variances[i]));
  }
  std::vector<double> logs = average([&](std::size_t i, double own_mean, double own_variance) {
    return std::exp(own_log(i, own_mean, own_variance) - largest[i]);
  });
  for (std::size_t i = 0; i < entries(); ++i) logs[i] = std::log(logs[i]) + largest[i];
  return logs;
}

}  // namespace assay::msrm
