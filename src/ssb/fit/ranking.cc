#include "ssb/fit/ranking.h"

#include <algorithm>

#include "ssb/budget.h"
#include "ssb/fit/peaks.h"

namespace assay::ssb {
namespace {

constexpr Index kRankingPixels = 700;
constexpr Index kSurroundedSamples = 32;
constexpr Index kShortestSurroundedSide = 16;
constexpr Index kQuietSamples = 24;
constexpr Index kFewestPeaks = 80;
constexpr Index kMostPeakValues = Index{1} << 19;

// Makes the columns orthonormal, in their order. One that adds nothing becomes zero.
Eigen::MatrixXd orthonormal(Eigen::MatrixXd basis) {
  for (Index j = 0; j < basis.cols(); ++j) {
    for (Index earlier = 0; earlier < j; ++earlier) {
      basis.col(j) -= basis.col(earlier).dot(basis.col(j)) * basis.col(earlier);
    }
    const double length = basis.col(j).norm();
    basis.col(j) *= length > 1e-9 ? 1 / length : 0;
  }
  return basis;
}

// An orthonormal basis over `pixels`: first the mean pattern, which is what flicker looks like,
// then its two gradients, which are what descan looks like.
Eigen::MatrixXd nuisance_basis(const CleanScan& scan, std::span<const Index> pixels) {
  const Image<double>& mean = scan.mean_pattern;
  const auto at = [&](Index row, Index column) {
    return mean(std::clamp<Index>(row, 0, mean.shape.rows - 1),
                std::clamp<Index>(column, 0, mean.shape.columns - 1));
  };
  Eigen::MatrixXd basis(pixels.size(), 3);
  for (Index i = 0; i < basis.rows(); ++i) {
    const auto& [row, column, level] = scan.pixels[pixels[i]];
    basis.row(i) << level - scan.dark_offset, at(row + 1, column) - at(row - 1, column),
        at(row, column + 1) - at(row, column - 1);
  }
  return orthonormal(basis / scan.level);
}

// The noise of counting has a power in proportion to a pixel's mean.
Eigen::VectorXd counting_weights(const CleanScan& scan) {
  Eigen::VectorXd weights(scan.pixels.size());
  for (Index i = 0; i < weights.size(); ++i)
    weights[i] =
        1 / std::sqrt(std::clamp((scan.pixels[i].mean - scan.dark_offset) / scan.level, 0.3, 3.0));
  return weights;
}

// Bins that are chosen without a look at them, near the corner of the scan's spectrum.
std::vector<Bin> quiet_bins(Shape scan) {
  std::vector<Bin> bins;
  for (Index i = 0; i < kQuietSamples; ++i) {
    const Frequency frequency((scan.rows - 1) / 2 - i / 2, (scan.columns - 1) / 2 - i % 2);
    if (frequency.prod() != 0) bins.push_back(locate(frequency, scan).bin);
  }
  return bins;
}

// How much more power `values` have in squares of pixels than independent ones would.
double shared_noise(const CleanScan& scan, const Eigen::MatrixXcd& values) {
  constexpr Index kSide = 5;
  constexpr double kByChance = 1.15;
  const Shape detector = scan.mean_pattern.shape;
  std::vector<double> ratios;
  for (const auto& column : values.colwise()) {
    Image<std::complex<double>> sums({detector.rows / kSide + 1, detector.columns / kSide + 1});
    for (Index i = 0; i < column.size(); ++i)
      sums(scan.pixels[i].row / kSide, scan.pixels[i].column / kSide) += column[i];
    double power = 0;
    for (const std::complex<double> sum : sums.values) power += std::norm(sum);
    if (column.squaredNorm() > 0) ratios.push_back(power / column.squaredNorm());
  }
  const double ratio = ratios.empty() ? 1 : median(ratios);
  return ratio > kByChance ? ratio : 1;
}

PowerMap measure_power(Context& context, const Backend& backend, const CleanScan& scan,
                       const Geometry& geometry) {
  context.memory().leave_room("ranking the frequencies",
                              ranking_bytes(geometry.scan, context.threads()));
  std::vector<Index> pixels = geometry.spread_pixels(kRankingPixels);
  // Interpolating descan away blurs the rim by an amount that varies across the scan.
  const auto on_rim = [&](Index i) { return geometry.pixels.near_rim(i); };
  if (scan.descan.active() && !std::ranges::all_of(pixels, on_rim)) std::erase_if(pixels, on_rim);
  return {backend.residual_power(pixels, nuisance_basis(scan, pixels)), geometry.scan,
          std::max<Index>(1, std::ssize(pixels) - 3)};
}

}  // namespace

FrequencyRanking::FrequencyRanking(const PreparedScan& prepared)
    : context_(prepared.context),
      backend_(prepared.backend),
      scan_(prepared.scan),
      geometry_(prepared.geometry),
      map_(measure_power(context_, backend_, scan_, geometry_)) {}

Drawn kept_part(const Drawn& strongest) {
  Drawn kept{leading(strongest.samples, kKeptSamples), strongest.noise};
  for (Sample& sample : kept.samples.list) sample.around.reset();
  return kept;
}

Drawn FrequencyRanking::strongest(Index count) const {
  const bool wide =
      std::min(geometry_.scan.rows, geometry_.scan.columns) >= kShortestSurroundedSide;
  std::vector<Choice> choices = strongest_frequencies(map_, geometry_, count);
  // On a large disk, the weakest of many Bragg peaks cost more time than they are worth.
  const Index most = std::max(kFewestPeaks, kMostPeakValues / std::ssize(scan_.pixels));
  if (std::ssize(choices) > most &&
      2 * std::ranges::count(std::span(choices).first(most), true, &Choice::sharp) > most)
    choices.resize(most);
  return draw(choices, wide ? kSurroundedSamples : 0);
}

Drawn FrequencyRanking::low_band(Index count) const {
  return draw(low_frequencies(geometry_, count), 0);
}

Drawn FrequencyRanking::draw(std::span<const Choice> choices, Index surrounded) const {
  const auto bins_for = [&](Index n) -> Index {
    return choices[n].sharp || n < surrounded ? 9 : 1;
  };
  std::vector<Bin> bins = quiet_bins(geometry_.scan);
  const Index quiet = std::ssize(bins);
  std::vector<bool> conjugate(quiet);
  for (Index n = 0; n < std::ssize(choices); ++n) {
    for (Index i = 4 - bins_for(n) / 2; i <= 4 + bins_for(n) / 2; ++i) {
      const StoredBin stored =
          locate(choices[n].frequency + Frequency(i / 3 - 1, i % 3 - 1), geometry_.scan);
      bins.push_back(stored.bin);
      conjugate.push_back(stored.conjugate);
    }
  }
  context_.memory().leave_room(
      "the search",
      search_bytes(geometry_.scan, std::ssize(scan_.pixels), std::ssize(bins),
                   std::ssize(choices) + 4 * std::min(surrounded, std::ssize(choices)),
                   context_.threads()));
  Eigen::MatrixXcd gathered = backend_.gather(bins);

  // Flicker, and electrons that were scattered twice. Gamma sums to zero over the disk, so both can
  // go at no cost. The gradients hold signal too.
  const Eigen::MatrixXd of_scan = nuisance_basis(scan_, geometry_.all_pixels());
  const Eigen::VectorXd weights = counting_weights(scan_);
  Eigen::MatrixXd flat(of_scan.rows(), 2);
  flat << of_scan.col(0).cwiseProduct(weights), weights;
  Samples samples{geometry_.pixels, std::vector<Sample>(choices.size()), orthonormal(flat),
                  weights};
  context_.for_each(gathered.cols(), [&](Index i) {
    auto values = gathered.col(i);
    if (conjugate[i]) values.imag() *= -1;
    values.array() *= weights.array();
    for (const auto& nuisance : samples.nuisances.colwise())
      values -= nuisance * nuisance.dot(values);
  });

  std::vector<Index> starts{quiet};
  for (Index n = 0; n < std::ssize(choices); ++n) starts.push_back(starts.back() + bins_for(n));
  context_.for_each(std::ssize(choices), [&](Index n) {
    const Choice& choice = choices[n];
    Eigen::MatrixXcd own = gathered.middleCols(starts[n], bins_for(n));
    auto [offset, values] = choice.sharp ? resolve_peak(own, geometry_.scan, map_.noise_floor())
                                         : ResolvedPeak{{0, 0}, own.col(own.cols() / 2)};
    Sample& sample = samples.list[n];
    sample.frequency = geometry_.frequency(choice.frequency.cast<double>() + offset);
    sample.power = values.squaredNorm() - std::norm(of_scan.col(1).dot(values)) -
                   std::norm(of_scan.col(2).dot(values));
    sample.values = std::make_shared<Eigen::VectorXcd>(std::move(values));
    sample.suspect = is_suspect(choice.frequency);
    if (choice.sharp) sample.offset = offset;
    if (n < surrounded) sample.around = std::make_shared<Eigen::MatrixXcd>(std::move(own));
  });
  const double floor = map_.noise_floor();
  return {std::move(samples), {floor, floor * shared_noise(scan_, gathered.leftCols(quiet))}};
}

}  // namespace assay::ssb
