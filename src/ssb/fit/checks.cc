#include "ssb/fit/checks.h"

#include <algorithm>
#include <cmath>

#include "core/numbers.h"

namespace assay::ssb {
namespace {

constexpr std::size_t kStrongest = 48;
constexpr double kLeastLogScore = 3.7;  // what the threshold comes to with 100 samples
constexpr double kLargestScore = 1e6;   // keeps it finite for noise-free data

}  // namespace

double signal_score(const Backend& backend, const Samples& held_out, const Model& model) {
  const Samples inner = interior(held_out);
  const auto kernels = backend.prepare(inner);
  const double aligned = kernels->agreement(model).total;
  Model across = model;
  across.rotation += kPi / 2;
  const double turned = kernels->agreement(across).total;
  if (!(aligned > 0)) return 0;
  const double scale = std::sqrt(static_cast<double>(inner.list.size()) / 2);
  const double score = std::min(kLargestScore, (aligned / turned - 1) * scale);
  // With a handful of samples the ratio has a long tail, which its logarithm does not.
  const double log_score = std::log(aligned / turned) * scale;
  return score >= kSignalThreshold && log_score < kLeastLogScore ? log_score : score;
}

bool stands_clear(const Sample& sample, double noise_floor) {
  const auto pixels = static_cast<double>(sample.values->size());
  return sample.power > noise_floor * (pixels + std::max(0.1 * pixels, 8 * std::sqrt(pixels)));
}

double share_of_power(const Samples& samples, double agreement) {
  double power = 0;
  for (const Sample& sample : samples.list) power += sample.values->squaredNorm();
  return power > 0 ? agreement / power : 0;
}

std::optional<double> explained_share(const Samples& samples, const Agreement& agreement,
                                      double noise_floor) {
  double modelled = 0;
  double present = 0;
  for (std::size_t i = 0; i < std::min(kStrongest, samples.list.size()); ++i) {
    const Sample& sample = samples.list[i];
    if (!stands_clear(sample, noise_floor)) continue;
    modelled += agreement.by_sample[i] - noise_floor;
    present +=
        sample.values->squaredNorm() - noise_floor * static_cast<double>(sample.values->size());
  }
  if (!(present > 0)) return std::nullopt;
  return std::clamp(modelled / present, 0.0, 1.0);
}

bool gain_is_significant(double gain, Index parameters, double noise_floor) {
  // From noise alone, twice the gain over the floor is chi-squared.
  const auto freedom = static_cast<double>(parameters);
  return 2 * gain > noise_floor * (freedom + 4 * std::sqrt(2 * freedom));
}

}  // namespace assay::ssb
