#include "ssb/fit/frequencies.h"

#include <algorithm>
#include <cmath>

#include "core/numbers.h"
#include "ssb/fit/peaks.h"

namespace assay::ssb {
namespace {

constexpr double kLowBand = 0.8;

constexpr double kSuspectWeight = 0.25;
constexpr Index kSuspectRadius = 2;

}  // namespace

std::vector<Frequency> half_plane(const Geometry& geometry, double limit) {
  const Index top_row = (geometry.scan.rows - 1) / 2;
  std::vector<Frequency> frequencies;
  for (Index column = 0; 2 * column < geometry.scan.columns; ++column) {
    for (Index row = column == 0 ? 1 : -top_row; row <= top_row; ++row) {
      if (geometry.frequency(point(row, column)).norm() < limit)
        frequencies.emplace_back(row, column);
    }
  }
  return frequencies;
}

PowerMap::PowerMap(Image<double> half_spectrum, Shape scan, Index pixel_count)
    : power_(std::move(half_spectrum)), scan_(scan) {
  power_(0, 0) = 0;
  for (double& power : power_.values) power /= static_cast<double>(pixel_count);
  // The lower quartile stays on the floor even where most frequencies carry signal.
  constexpr double kQuartileInSigmas = 0.674;
  const double relative_scatter = 1 / std::sqrt(pixel_count);
  floor_ = quantile(power_.values, 0.25) / (1 - kQuartileInSigmas * relative_scatter);
  scatter_ = floor_ * relative_scatter;
}

double PowerMap::excess(const Frequency& frequency) const {
  const Bin bin = locate(frequency, scan_).bin;
  return power_(bin.row, bin.column) - floor_;
}

StoredBin locate(const Frequency& frequency, Shape scan) {
  const bool conjugate = 2 * wrap(frequency[1], scan.columns) > scan.columns;
  const Frequency stored = conjugate ? Frequency(-frequency) : frequency;
  return {{wrap(stored[0], scan.rows), wrap(stored[1], scan.columns)}, conjugate};
}

bool is_suspect(const Frequency& frequency) {
  return frequency.prod() == 0 || frequency.cwiseAbs().maxCoeff() <= kSuspectRadius;
}

std::vector<Choice> strongest_frequencies(const PowerMap& map, const Geometry& geometry,
                                          Index count) {
  std::vector<std::pair<double, Frequency>> queue;
  for (const Frequency& frequency : half_plane(geometry, kPassband)) {
    queue.emplace_back(map.excess(frequency) * (is_suspect(frequency) ? kSuspectWeight : 1),
                       frequency);
  }
  const auto score = [](const auto& entry) { return entry.first; };
  std::ranges::make_heap(queue, {}, score);

  std::vector<Choice> chosen;
  std::vector<Peak> peaks;
  for (; !queue.empty() && std::ssize(chosen) < count; queue.pop_back()) {
    std::ranges::pop_heap(queue, {}, score);
    const Frequency& frequency = queue.back().second;
    if (is_leakage(map, frequency, peaks)) continue;
    const std::optional<Peak> peak = find_peak(map, frequency);
    if (peak) peaks.push_back(*peak);
    chosen.push_back({frequency, peak.has_value()});
  }
  return chosen;
}

std::vector<Choice> low_frequencies(const Geometry& geometry, Index count) {
  std::vector<Frequency> all = half_plane(geometry, kLowBand);
  std::erase_if(all, [](const Frequency& frequency) { return frequency.prod() == 0; });
  std::ranges::stable_sort(all, {}, [&](const Frequency& frequency) {
    return geometry.frequency(frequency.cast<double>()).squaredNorm();
  });
  std::vector<Choice> chosen;
  const Index kept = std::min(count, std::ssize(all));
  for (Index i = 0; i < kept; ++i) chosen.push_back({all[i * std::ssize(all) / kept]});
  return chosen;
}

}  // namespace assay::ssb
