#include "ssb/fit/ranking.h"

#include <algorithm>

#include "ssb/budget.h"
#include "ssb/fit/peaks.h"

namespace assay::ssb {
namespace {

constexpr Index kRankingPixels = 700;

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
    basis.row(i) << level, at(row + 1, column) - at(row - 1, column),
        at(row, column + 1) - at(row, column - 1);
  }
  basis /= scan.level;
  for (Index j = 0; j < basis.cols(); ++j) {
    for (Index earlier = 0; earlier < j; ++earlier) {
      basis.col(j) -= basis.col(earlier).dot(basis.col(j)) * basis.col(earlier);
    }
    const double length = basis.col(j).norm();
    basis.col(j) *= length > 1e-9 ? 1 / length : 0;
  }
  return basis;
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

Samples FrequencyRanking::strongest(Index count) const {
  return draw(strongest_frequencies(map_, geometry_, count));
}

Samples FrequencyRanking::low_band(Index count) const {
  return draw(low_frequencies(geometry_, count));
}

Samples FrequencyRanking::draw(std::span<const Choice> choices) const {
  std::vector<Bin> bins;
  std::vector<bool> conjugate;
  for (const Choice& choice : choices) {
    for (Index i = 0; i < 9; ++i) {
      if (!choice.sharp && i != 4) continue;
      const StoredBin stored =
          locate(choice.frequency + Frequency(i / 3 - 1, i % 3 - 1), geometry_.scan);
      bins.push_back(stored.bin);
      conjugate.push_back(stored.conjugate);
    }
  }
  context_.memory().leave_room(
      "the search", search_bytes(geometry_.scan, std::ssize(scan_.pixels), std::ssize(bins),
                                 std::ssize(choices), context_.threads()));
  Eigen::MatrixXcd gathered = backend_.gather(bins);
  for (Index i = 0; i < gathered.cols(); ++i) {
    if (conjugate[i]) gathered.col(i).imag() *= -1;
  }

  const Eigen::MatrixXd nuisances = nuisance_basis(scan_, geometry_.all_pixels());
  Samples samples{geometry_.pixels, {}};
  Index next = 0;
  for (const Choice& choice : choices) {
    auto [offset, values] = choice.sharp
                                ? resolve_peak(gathered.middleCols(next, 9), geometry_.scan)
                                : ResolvedPeak{{0, 0}, gathered.col(next)};
    next += choice.sharp ? 9 : 1;
    // Gamma sums to zero over the disk, so flicker can go at no cost. The gradients hold signal
    // too.
    const Eigen::Vector3cd shares = nuisances.transpose().lazyProduct(values);
    values -= shares[0] * nuisances.col(0);
    const double power = values.squaredNorm() - shares.tail<2>().squaredNorm();
    samples.list.push_back({geometry_.frequency(choice.frequency.cast<double>() + offset),
                            std::make_shared<Eigen::VectorXcd>(std::move(values)), power});
  }
  return samples;
}

Strongest Strongest::among(Samples samples, double noise_floor) {
  samples.list.resize(std::min(kCount, std::ssize(samples.list)));
  return {std::move(samples), noise_floor};
}

Strongest Strongest::of(const PreparedScan& prepared) {
  const FrequencyRanking ranking(prepared);
  return {ranking.strongest(kCount), ranking.noise_floor()};
}

}  // namespace assay::ssb
