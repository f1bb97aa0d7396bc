// Finds the drift between repeated scans of one field.

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>

#include "assay/io/load.h"
#include "core/elements.h"
#include "core/fft.h"
#include "core/memory.h"
#include "core/numbers.h"
#include "core/threads.h"

namespace assay::io {
namespace {

using Spectrum = Image<std::complex<double>>;

constexpr Index kTilesEachWay = 6;
constexpr Index kTiles = kTilesEachWay * kTilesEachWay;
constexpr Index kShortestRegistered = 8;
constexpr Index kLongestCompared = 256;  // the middle of a larger scan is enough
constexpr Index kSurveyedFrames = 64;
constexpr double kMatchSigmas = 6;
constexpr double kAsGood = 0.7;  // of the best match
constexpr double kSpikeSigmas = 6;

// Calls use(pixel, value) for each valid value of a frame.
template <typename Use>
void visit_frame(const Frames& scan, Index frame, std::byte* buffer, const Use& use) {
  const FramesInfo& info = scan.info();
  if (info.lost_frames.contains(frame)) return;
  scan.read(frame, 1, buffer);
  const double largest = info.largest_valid();
  visit_elements(buffer, info.element_type, [&](const auto* values) {
    for (Index pixel = 0; pixel < info.detector_shape.size(); ++pixel) {
      const auto value = static_cast<double>(values[pixel]);
      if (std::isfinite(value) && value <= largest) use(pixel, value);
    }
  });
}

// Each pixel's tile in a grid over the bright part of the detector, or kTiles. Out of focus, each
// tile sees the specimen shifted, and the whole disk would blur it away.
std::vector<Index> lay_tiles(const Frames& scan) {
  const FramesInfo& info = scan.info();
  const Shape detector = info.detector_shape;
  Buffer<std::byte> buffer(info.frame_bytes());
  std::vector<double> sums(detector.size());
  for (Index i = 0; i < kSurveyedFrames; ++i)
    visit_frame(scan, i * info.frame_count / kSurveyedFrames, buffer.data(),
                [&](Index pixel, double value) { sums[pixel] += value; });
  const double dark = quantile(sums, 0.05);
  const double bright = quantile(sums, 0.995);
  std::array<std::vector<double>, 2> places;
  for (Index pixel = 0; pixel < detector.size(); ++pixel) {
    if (!(sums[pixel] > (dark + bright) / 2)) continue;
    const auto [row, column] = std::div(pixel, detector.columns);
    places[0].push_back(static_cast<double>(row));
    places[1].push_back(static_cast<double>(column));
  }
  std::vector<Index> tiles(detector.size(), kTiles);
  if (places[0].empty()) return tiles;
  std::array<Index, 2> first{};
  std::array<Index, 2> length{};
  for (const int axis : {0, 1}) {
    first.at(axis) = std::lround(quantile(places.at(axis), 0.01));
    length.at(axis) = std::lround(quantile(places.at(axis), 0.99)) + 1 - first.at(axis);
  }
  for (Index pixel = 0; pixel < detector.size(); ++pixel) {
    const Index row = pixel / detector.columns - first[0];
    const Index column = pixel % detector.columns - first[1];
    if (Shape{length[0], length[1]}.contains(row, column) && sums[pixel] <= 3 * bright)
      tiles[pixel] =
          row * kTilesEachWay / length[0] * kTilesEachWay + column * kTilesEachWay / length[1];
  }
  for (const Index pixel : info.flagged_pixels) tiles.at(pixel) = kTiles;
  return tiles;
}

// The transform of each tile's share of the counts, padded so that no offset wraps round.
std::vector<Spectrum> transform_tiles(const Frames& scan, Shape shape, Shape compared, Shape padded,
                                      const std::vector<Index>& tiles, const Threads& threads) {
  std::vector<Image<double>> images(kTiles, Image<double>(compared, NAN));
  threads.for_each(compared.rows, [&](Index row, int) {
    Buffer<std::byte> buffer(scan.info().frame_bytes());
    const Index first = (row + (shape.rows - compared.rows) / 2) * shape.columns +
                        (shape.columns - compared.columns) / 2;
    for (Index column = 0; column < compared.columns; ++column) {
      std::array<double, kTiles + 1> sums{};
      visit_frame(scan, first + column, buffer.data(),
                  [&](Index pixel, double value) { sums[tiles[pixel]] += value; });
      const double total = std::accumulate(sums.begin(), sums.end() - 1, 0.0);
      for (Index tile = 0; tile < kTiles && total > 0; ++tile)
        images[tile](row, column) = sums.at(tile) / total;
    }
  });
  std::vector<Spectrum> spectra(kTiles, Spectrum(padded));
  const auto fft = Fft<double>::plane(padded, padded.columns, FftSign::forward);
  threads.for_each(kTiles, [&](Index tile, int) {
    // Differences along both axes leave out descan, and whatever a row or a column has in common.
    const Image<double>& image = images[tile];
    std::vector<double> sizes{0};
    for (Index row = 0; row + 1 < compared.rows; ++row) {
      for (Index column = 0; column + 1 < compared.columns; ++column) {
        const double mixed = image(row, column) - image(row + 1, column) - image(row, column + 1) +
                             image(row + 1, column + 1);
        if (!std::isfinite(mixed)) continue;
        spectra[tile](row, column) = mixed;
        sizes.push_back(std::abs(mixed));
      }
    }
    const double limit = kSpikeSigmas * quantile(sizes, 0.9);
    for (auto& value : spectra[tile].values) value = std::clamp(value.real(), -limit, limit);
    fft(spectra[tile].values.data());
  });
  return spectra;
}

Drift best_offset(const std::vector<Spectrum>& first, const std::vector<Spectrum>& other,
                  Shape compared) {
  const Shape padded = first[0].shape;
  Spectrum match(padded);
  for (Index i = 0; i < padded.size(); ++i) {
    // This undoes the differences, but for the slowest changes.
    const auto restored = [](Index index, Index length) {
      return 1 /
             (4 * square(std::sin(kPi * static_cast<double>(index) / static_cast<double>(length))) +
              0.1);
    };
    const double weight =
        restored(i / padded.columns, padded.rows) * restored(i % padded.columns, padded.columns);
    for (Index tile = 0; tile < kTiles; ++tile)
      match.values[i] += weight * other[tile].values[i] * std::conj(first[tile].values[i]);
  }
  std::vector<double> sizes;
  for (const auto value : match.values) sizes.push_back(std::norm(value));
  // Of the match, were the scans unrelated noise.
  const double variance = median(sizes) / std::numbers::ln2 *
                          static_cast<double>(square(padded.size())) /
                          static_cast<double>(compared.size());
  Fft<double>::plane(padded, padded.columns, FftSign::backward)(match.values.data());
  const auto at = [&](Index row, Index column) {
    return match(wrap(row, padded.rows), wrap(column, padded.columns)).real();
  };

  struct Summit {
    Drift offset;
    double height;
  };
  std::vector<Summit> summits;
  for (Index row = -compared.rows / 3; row <= compared.rows / 3; ++row) {
    for (Index column = -compared.columns / 3; column <= compared.columns / 3; ++column) {
      const double middle = at(row, column);
      bool highest = middle > kMatchSigmas * std::sqrt(variance);
      for (Index i = 0; i < 9 && highest; ++i)
        highest = middle >= at(row + i / 3 - 1, column + i % 3 - 1);
      if (!highest) continue;
      Summit summit{{static_cast<double>(row), static_cast<double>(column)}, middle};
      for (const Index axis : {0, 1}) {
        // Through three values runs one cosine.
        const double before = at(row - (1 - axis), column - axis);
        const double after = at(row + (1 - axis), column + axis);
        const double turn = std::acos(std::clamp((before + after) / (2 * middle), -0.95, 0.9999));
        const double angle = std::clamp(std::atan((after - before) / (2 * middle * std::sin(turn))),
                                        -turn / 2, turn / 2);
        summit.offset.at(axis) += angle / turn;
        summit.height /= std::cos(angle);
      }
      summits.push_back(summit);
    }
  }
  if (summits.empty()) return {};
  const double best = std::ranges::max(summits, {}, &Summit::height).height;
  std::erase_if(summits, [&](const Summit& summit) { return summit.height < kAsGood * best; });
  return std::ranges::min(
             summits, {},
             [](const Summit& summit) { return std::hypot(summit.offset[0], summit.offset[1]); })
      .offset;
}

std::vector<Drift> measure_drifts(std::span<const std::shared_ptr<const Frames>> scans, Shape shape,
                                  const Threads& threads) {
  std::vector<Drift> drifts(scans.size());
  if (std::min(shape.rows, shape.columns) < kShortestRegistered) return drifts;
  const Shape compared{std::min(shape.rows, kLongestCompared),
                       std::min(shape.columns, kLongestCompared)};
  const Shape padded{fast_fft_length(compared.rows * 4 / 3 + 2),
                     fast_fft_length(compared.columns * 4 / 3 + 2)};
  const std::vector<Index> tiles = lay_tiles(*scans[0]);
  const std::vector<Spectrum> first =
      transform_tiles(*scans[0], shape, compared, padded, tiles, threads);
  for (std::size_t i = 1; i < scans.size(); ++i)
    drifts[i] = best_offset(
        first, transform_tiles(*scans[i], shape, compared, padded, tiles, threads), compared);
  return drifts;
}

}  // namespace

std::shared_ptr<const Frames> sum_scans(const std::vector<std::shared_ptr<const Frames>>& scans,
                                        std::optional<Shape> scan_shape,
                                        const Execution& execution) {
  auto unmoved = add_frames(scans);
  const FramesInfo& info = unmoved->info();
  if (scans.size() == 1 || !(scan_shape || info.scan_shape)) return unmoved;
  const Shape shape = info.resolve_scan_shape(scan_shape);
  return add_frames(scans, shape, measure_drifts(scans, shape, Threads(execution, "registration")));
}

}  // namespace assay::io
