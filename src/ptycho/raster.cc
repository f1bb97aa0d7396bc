#include "ptycho/raster.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/numbers.h"
#include "core/reject.h"
#include "stem/optics/model.h"

namespace assay::ptycho {
namespace {

constexpr Index kHoldOneIn = 14;
constexpr Index kEnoughHeldOut = 400;
constexpr Index kFewestFrames = 32;
constexpr Index kSmallestBatch = 16;
constexpr Index kMostBatches = 48;
constexpr double kFinestStep = 0.25;     // a patch skips positions that lie closer
constexpr double kPatchElectrons = 1e7;  // a fainter scan gets a larger patch

// The mixing function of SplitMix64.
std::uint64_t scramble(std::uint64_t x) {
  x += 0x9E3779B97F4A7C15;
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

Index along_hilbert_curve(Index row, Index column, Index side) {
  Index distance = 0;
  for (Index half = side / 2; half > 0; half /= 2) {
    const bool low = (row & half) != 0;
    const bool right = (column & half) != 0;
    distance += square(half) * (right ? (low ? 2 : 3) : (low ? 1 : 0));
    if (low) continue;
    std::swap(row, column);
    if (right) row = ~row, column = ~column;
  }
  return distance;
}

struct Patch {
  Index top;
  Index left;
  Shape shape;  // in positions that it takes
  Index stride;

  [[nodiscard]] bool contains(Index row, Index column) const {
    return row >= top && column >= left && (row - top) % stride == 0 &&
           (column - left) % stride == 0 &&
           shape.contains((row - top) / stride, (column - left) / stride);
  }
  [[nodiscard]] Patch middle(Index count) const {
    const Index rows =
        std::min(shape.rows, std::max(std::lround(std::sqrt(count)), count / shape.columns));
    const Index columns = std::min(shape.columns, count / rows);
    return {top + (shape.rows - rows) / 2 * stride,
            left + (shape.columns - columns) / 2 * stride,
            {rows, columns},
            stride};
  }
};

// In the scan's middle, unless that scatters much less than other places do, as a hole would.
Patch place_patch(const Image<float>& dark_field, Index count, Index stride) {
  constexpr Index kPlaces = 5;
  const Shape scan = dark_field.shape;
  const Patch central =
      Patch{0, 0, {divide_up(scan.rows, stride), divide_up(scan.columns, stride)}, stride}.middle(
          count);
  const auto scattering = [&](const Patch& patch) {
    const auto [top, left, shape, step] = patch.middle(count / 4);
    double sum = 0;
    for (Index i = 0; i < shape.size(); ++i)
      sum += dark_field(top + i / shape.columns * step, left + i % shape.columns * step);
    return sum;
  };
  std::vector<Patch> patches;
  for (Index i = 0; i < square(kPlaces); ++i) {
    patches.push_back({2 * central.top * (i / kPlaces) / (kPlaces - 1),
                       2 * central.left * (i % kPlaces) / (kPlaces - 1), central.shape, stride});
  }
  std::ranges::stable_sort(patches, {}, scattering);
  const Patch& strong = patches[patches.size() * 9 / 10];
  return scattering(central) >= 0.6 * scattering(strong) ? central : strong;
}

}  // namespace

Index Area::count_batches() const {
  return std::clamp<Index>(divide_up(std::ssize(fitted), kSmallestBatch), 1, kMostBatches);
}

std::vector<Index> Area::batch(Index pass, Index number) const {
  const Index batches = count_batches();
  std::vector<Index> chosen;
  for (Index first = 0; first < std::ssize(fitted); first += batches) {
    const std::uint64_t draw = scramble(scramble(pass) + first);
    auto leap = static_cast<Index>((draw >> 32) % batches) + 1;
    while (std::gcd(leap, batches) > 1) ++leap;
    const Index place = first + (static_cast<Index>(draw % batches) + leap * number) % batches;
    if (place < std::ssize(fitted)) chosen.push_back(fitted[place]);
  }
  return chosen;
}

Raster::Raster(const stem::KnownScan& scan)
    : shape_(scan.calibration.scan_shape),
      steps_(stem::scan_matrix(scan.calibration) *
             stem::Units(scan.calibration.voltage_kV, scan.calibration.semiangle_mrad)
                 .aperture_radius()) {
  const std::vector<double>& mean = scan.findings.mean_pattern.values;
  const double electrons = std::max(std::reduce(mean.begin(), mean.end()), 1.0);
  const auto few =
      static_cast<Index>(std::clamp(kPatchElectrons / electrons, square(24.0), square(40.0)));
  const auto stride = static_cast<Index>(std::clamp(
      kFinestStep / steps_.colwise().norm().maxCoeff(), 1.0,
      std::max(1.0, std::sqrt(static_cast<double>(shape_.size()) / static_cast<double>(2 * few)))));
  const Patch patch = place_patch(scan.dark_field, 2 * few, stride);
  const std::array patches{patch.middle(few), patch, Patch{0, 0, shape_, 1}};

  std::vector<std::pair<Index, Index>> curve;
  const auto side =
      static_cast<Index>(std::bit_ceil<std::size_t>(std::max(shape_.rows, shape_.columns)));
  for (Index frame = 0; frame < shape_.size(); ++frame) {
    if (!std::ranges::binary_search(scan.findings.bad_frames, frame))
      curve.emplace_back(along_hilbert_curve(frame / shape_.columns, frame % shape_.columns, side),
                         frame);
  }
  std::ranges::sort(curve);
  const Index rarely = std::max(kHoldOneIn, shape_.size() / kEnoughHeldOut);
  std::array<Index, 2> seen{};  // outside the patch, and within
  for (const auto& [distance, frame] : curve) {
    const Index row = frame / shape_.columns;
    const Index column = frame % shape_.columns;
    const bool within = patch.contains(row, column);
    const bool held = ++seen.at(within ? 1 : 0) % (within ? kHoldOneIn : rarely) == kHoldOneIn / 2;
    for (std::size_t part = 0; part < patches.size(); ++part) {
      if (!patches.at(part).contains(row, column)) continue;
      areas_.at(part).frames.push_back(frame);
      (held ? areas_.at(part).held_out : areas_.at(part).fitted).push_back(frame);
    }
  }
  const Area& whole = area(Part::whole);
  if (std::ssize(whole.frames) < kFewestFrames) {
    reject("Ptychography needs at least {} good frames, and the scan has {}.", kFewestFrames,
           whole.frames.size());
  }
  for (Area& area : areas_) {
    if (std::ssize(area.frames) < kFewestFrames || area.held_out.size() < 2) area = whole;
    std::ranges::sort(area.frames);
    const auto count = static_cast<double>(area.frames.size());
    stem::Vector2 sum(0, 0);
    double squares = 0;
    for (const Index frame : area.frames) {
      sum += place(frame);
      squares += place(frame).squaredNorm();
    }
    area.middle = sum / count;
    area.radius = std::sqrt(squares / count - area.middle.squaredNorm());
  }
  for (const Part half : {Part::even, Part::odd}) {
    std::vector<Index>& fitted = areas_.at(static_cast<int>(half)).fitted;
    fitted.clear();
    for (std::size_t i = half == Part::even ? 0 : 1; i < whole.fitted.size(); i += 2)
      fitted.push_back(whole.fitted[i]);
  }
}

stem::Vector2 Raster::place(Index frame) const {
  return steps_ * (stem::point(frame / shape_.columns, frame % shape_.columns) -
                   stem::point(shape_.rows - 1, shape_.columns - 1) / 2);
}

}  // namespace assay::ptycho
