#include "ssb/image/ring_powers.h"

#include <algorithm>
#include <cmath>

#include "core/numbers.h"

namespace assay::ssb {
namespace {

constexpr double kRingsToOneRadius = 40;

// An estimate, as the sum of its parts' weights and their weighted sum.
struct Pooled {
  double weight = 0;
  double sum = 0;

  [[nodiscard]] double value() const { return sum / weight; }
  [[nodiscard]] double error() const { return 1 / std::sqrt(weight); }
};

// The best sum of two falling curves: a broad one for atoms, and one of any width for the shapes
// that they make.
Eigen::ArrayXd smooth_spectrum(std::span<const Pooled> pools, const RingScale& scale) {
  constexpr int kWidths = 14;
  constexpr double kWidthRatio = 1.5;
  constexpr double kFaintest = 0.3;  // standard errors, so that even vacuum shows its noise
  const Index rings = std::ssize(pools);
  Eigen::ArrayXd weights(rings);
  Eigen::ArrayXd sums(rings);
  Eigen::ArrayXd radii(rings);
  for (Index ring = 0; ring < rings; ++ring) {
    weights[ring] = pools[ring].weight;
    sums[ring] = pools[ring].sum;
    radii[ring] = (scale.inner_radius(ring) + scale.inner_radius(ring + 1)) / 2;
  }
  const auto curve = [&](double width) -> Eigen::ArrayXd {
    return (1 + (radii / width).square()).square().inverse();
  };
  const Eigen::ArrayXd broad = curve(1);
  const double broad_norm = (weights * broad.square()).sum();
  if (!(broad_norm > 0)) return Eigen::ArrayXd::Zero(rings);
  const double broad_sum = (sums * broad).sum();
  const double least = kFaintest / std::sqrt(broad_norm);
  Eigen::ArrayXd best = std::max(least, broad_sum / broad_norm) * broad;
  const auto gain = [&](const Eigen::ArrayXd& powers) {
    return (powers * (2 * sums - weights * powers)).sum();
  };
  for (int i = 1; i <= kWidths; ++i) {
    const Eigen::ArrayXd narrow = curve(std::pow(kWidthRatio, -i));
    const double norm = (weights * narrow.square()).sum();
    const double mixed = (weights * narrow * broad).sum();
    const double sum = (sums * narrow).sum();
    const double of_broad =
        std::max(least, (broad_sum * norm - sum * mixed) / (broad_norm * norm - square(mixed)));
    const Eigen::ArrayXd both =
        of_broad * broad + std::max(0.0, (sum - of_broad * mixed) / norm) * narrow;
    if (gain(both) > gain(best)) best = both;
  }
  return best;
}

}  // namespace

RingScale::RingScale(const Geometry& geometry)
    : pitch_(geometry.frequency_steps.colwise().norm().maxCoeff()),
      passband_(geometry.pixels.aperture.passband()) {}

Index RingScale::ring_of(double radius) const {
  return static_cast<Index>(std::min(radius / pitch_, kRingsToOneRadius * std::sqrt(radius)));
}

double RingScale::inner_radius(Index ring) const {
  return std::max(static_cast<double>(ring) * pitch_,
                  square(static_cast<double>(ring) / kRingsToOneRadius));
}

std::vector<double> noise_by_ring(std::span<const Reading> readings, Index rings) {
  constexpr double kTrustedCount = 30;
  // The halves do not cancel a strong peak exactly, so no reading counts for more than this.
  constexpr double kLargestRatio = 10;
  std::vector<double> ratios;
  for (const auto& [ring, power, noise] : readings) ratios.push_back(power / noise);
  const double overall = ratios.empty() ? 0 : median(ratios) / std::numbers::ln2;
  std::vector<Pooled> pools(rings, {kTrustedCount, kTrustedCount * overall});
  for (std::size_t i = 0; i < ratios.size(); ++i) {
    pools[readings[i].ring].weight += 1;
    pools[readings[i].ring].sum += std::min(ratios[i], kLargestRatio * overall);
  }
  std::vector<double> noises;
  for (const Pooled& pool : pools) noises.push_back(pool.value());
  return noises;
}

std::vector<double> signal_by_ring(std::span<const Reading> readings,
                                   std::span<const double> before, const RingScale& scale) {
  constexpr double kSigmas = 3;
  std::vector<Pooled> pools(before.size());
  for (const auto& [ring, power, noise] : readings) {
    const double weight = 1 / square(noise + before[ring]);
    pools[ring].weight += weight;
    pools[ring].sum += weight * (power - noise);
  }
  std::vector<double> signals;
  for (Index first = 0; first < std::ssize(pools); first += scale.count()) {
    const auto own = std::span(pools).subspan(first, scale.count());
    const Eigen::ArrayXd smooth = smooth_spectrum(own, scale);
    for (Index ring = 0; ring < scale.count(); ++ring) {
      const Pooled& pool = own[ring];
      if (pool.weight == 0) {
        signals.push_back(smooth[ring]);
      } else if (pool.value() > kSigmas * pool.error()) {
        signals.push_back(pool.value());
      } else {
        signals.push_back(
            std::min(smooth[ring], std::max(0.0, pool.value()) + kSigmas * pool.error()));
      }
    }
  }
  return signals;
}

}  // namespace assay::ssb
