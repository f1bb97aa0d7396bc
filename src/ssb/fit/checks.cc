#include "ssb/fit/checks.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/numbers.h"
#include "ssb/pixel_grid.h"

namespace assay::ssb {
namespace {

constexpr std::size_t kStrongest = 48;
constexpr double kLeastPresent = 20;  // in standard errors of the power
constexpr Index kFewStrongest = 16;
constexpr double kLeastLogScore = 3.7;  // what the threshold comes to with 100 samples
constexpr double kLargestScore = 1e6;   // keeps it finite for noise-free data

// Of the first `count` samples.
double score_of(const Agreement& aligned, const Agreement& turned, Index count) {
  const auto sum = [&](const Agreement& agreement) {
    return std::accumulate(agreement.by_sample.begin(), agreement.by_sample.begin() + count, 0.0);
  };
  if (!(sum(aligned) > 0)) return 0;
  const double ratio = sum(aligned) / sum(turned);
  const double scale = std::sqrt(static_cast<double>(count) / 2);
  const double score = std::min(kLargestScore, (ratio - 1) * scale);
  // With a handful of samples the ratio has a long tail, which its logarithm does not.
  const double log_score = std::log(ratio) * scale;
  return score >= kSignalThreshold && log_score < kLeastLogScore ? log_score : score;
}

double score_on(const Backend& backend, const Samples& samples, const Model& model) {
  Model across = model;
  across.rotation += kPi / 2;
  const auto both = backend.prepare(samples)->agreements(std::array{model, across});
  const double score = score_of(both[0], both[1], std::ssize(samples.list));
  if (score >= kSignalThreshold || std::ssize(samples.list) <= kFewStrongest) return score;
  // A faint crystal has all its signal in a few.
  const double of_few = score_of(both[0], both[1], kFewStrongest);
  return of_few >= kSignalThreshold ? of_few : score;
}

}  // namespace

double signal_score(const PreparedScan& prepared, const Samples& held_out, const Model& model) {
  Samples samples = strained(held_out, model);
  const double inside = score_on(prepared.backend, interior(samples), model);
  if (inside >= kSignalThreshold || prepared.scan.descan.active()) return inside;
  // Near focus much of the signal is on the rim, and descan too slight to be found leaves most
  // frequencies alone.
  std::erase_if(samples.list, [](const Sample& sample) { return sample.suspect; });
  return std::max(inside, score_on(prepared.backend, samples, model));
}

double count_factors(const Agreement& agreement, std::size_t sample) {
  return !agreement.factors.empty() && agreement.factors[sample].amplitude_norm > 0 ? 2 : 1;
}

bool stands_clear(const Sample& sample, double noise_floor) {
  const auto pixels = static_cast<double>(sample.values->size());
  return sample.power > noise_floor * (pixels + std::max(0.1 * pixels, 8 * std::sqrt(pixels)));
}

bool is_crystalline(const Samples& samples, const Agreement& agreement, const Noise& noise) {
  constexpr double kLeastShare = 0.4;
  double in_peaks = 0;
  // Faint peaks show only through the model, as a few samples far above all the rest.
  constexpr double kOutstanding = 20;
  constexpr Index kMostFaintPeaks = 15;
  const auto outstanding = [&](double power) { return power > kOutstanding * noise.smooth; };
  const bool few = std::ranges::count_if(agreement.by_sample, outstanding) <= kMostFaintPeaks;
  for (std::size_t i = 0; i < samples.list.size(); ++i) {
    if (samples.list[i].offset || (few && outstanding(agreement.by_sample[i])))
      in_peaks += agreement.by_sample[i] - noise.smooth;
  }
  return in_peaks > 0 &&
         in_peaks > kLeastShare *
                        (agreement.total - noise.smooth * static_cast<double>(samples.list.size()));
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
  double values = 0;
  for (std::size_t i = 0; i < std::min(kStrongest, samples.list.size()); ++i) {
    const Sample& sample = samples.list[i];
    if (!stands_clear(sample, noise_floor)) continue;
    values += static_cast<double>(sample.values->size());
    modelled += agreement.by_sample[i] - noise_floor * count_factors(agreement, i);
    present +=
        sample.values->squaredNorm() - noise_floor * static_cast<double>(sample.values->size());
  }
  if (!(present > kLeastPresent * noise_floor * std::sqrt(values))) return std::nullopt;
  return std::clamp(modelled / present, 0.0, 1.0);
}

double remainder_of(const Sample& sample, double agreement, const Noise& noise) {
  // Ranking favours samples whose noise happens to be strong.
  constexpr double kSigmas = 3;
  const auto pixels = static_cast<double>(sample.values->size());
  const double of_noise =
      pixels * noise.floor + kSigmas * std::sqrt(pixels * noise.floor * noise.smooth);
  return std::max(0.0, sample.values->squaredNorm() - agreement - of_noise);
}

std::vector<double> smooth_remainders(const Samples& samples, const Eigen::MatrixXcd& fitted) {
  const PixelGrid grid(samples.pixels);
  const Index stride = grid.shape.columns;
  std::vector<std::complex<double>> left(grid.shape.size() + stride);
  std::vector<double> powers;
  for (Index n = 0; n < fitted.cols(); ++n) {
    for (Index i = 0; i < fitted.rows(); ++i)
      left[grid.cells[i]] = (*samples.list[n].values)[i] - fitted(i, n);
    const auto from = [&](Index first) {
      return Eigen::VectorXcd::Map(&left[first], grid.shape.size());
    };
    // Fringes only turn these sums.
    powers.push_back(std::max(std::abs(from(0).dot(from(1))), std::abs(from(0).dot(from(stride)))));
  }
  return powers;
}

double gain_by_chance(Index numbers, double sigmas) {
  if (numbers == 0) return 0;
  // Twice the gain is chi-squared, whose cube root is nearly normal.
  const double variance = 2.0 / 9 / static_cast<double>(numbers);
  return static_cast<double>(numbers) * std::pow(1 - variance + sigmas * std::sqrt(variance), 3) /
         2;
}

}  // namespace assay::ssb
