#include "ptycho/detector.h"

#include <algorithm>

#include "core/numbers.h"

namespace assay::ptycho {
namespace {

constexpr double kLeastRadius = 12;  // in pixels; binning stops there
constexpr double kMostRadius = 100;
constexpr double kWidestAngle = 4;  // in semiangles, like the next two
constexpr double kCoarseAngle = 1.4;
constexpr double kFineAngle = 2.05;

}  // namespace

Index window_side(double least) {
  const auto* found = std::ranges::lower_bound(kWindowSides, static_cast<Index>(least));
  return found == kWindowSides.end() ? kWindowSides.back() : *found;
}

Detector::Detector(const stem::KnownScan& scan, double probe_width)
    : disk(scan.findings.illuminated), aperture(stem::given_aperture(scan.settings, disk)) {
  // A window is as many periods wide as the disk's radius has pixels.
  bin = static_cast<Index>(std::max(disk.radius / std::max(kLeastRadius, probe_width),
                                    std::ceil(disk.radius / kMostRadius)));
  const Image<double>& whole = scan.findings.mean_pattern;
  const auto span = [&](int axis, Index length) {
    const double reach = kWidestAngle * disk.radius;
    const Index first = std::clamp<Index>(std::lround(disk.center[axis] - reach), 0, length - bin);
    const Index end =
        std::clamp<Index>(std::lround(disk.center[axis] + reach), first + bin, length);
    return std::pair(first, (end - first) / bin);
  };
  std::tie(crop.top, crop.shape.rows) = span(0, whole.shape.rows);
  std::tie(crop.left, crop.shape.columns) = span(1, whole.shape.columns);
  const auto factor = static_cast<double>(bin);
  disk.center = ((disk.center - stem::point(crop.top, crop.left)).array() + 0.5) / factor - 0.5;
  disk.radius /= factor;

  Image<float> marked(whole);
  for (const Index pixel : scan.findings.bad_pixels) marked.values[pixel] = NAN;
  mean = Image<float>(crop.shape);
  for (Index row = 0; row < bin * crop.shape.rows; ++row) {
    for (Index column = 0; column < bin * crop.shape.columns; ++column)
      mean(row / bin, column / bin) += marked(crop.top + row, crop.left + column);
  }
  for (float& value : mean.values) value = std::max(value, 0.0F);
  double lit = 0;
  for (Index i = 0; i < mean.shape.size(); ++i) {
    if (std::isnan(mean.values[i]) ||
        !disk.contains(i / mean.shape.columns, i % mean.shape.columns))
      continue;
    level += (mean.values[i] - level) / ++lit;
  }
}

Layout Detector::layout(Index side, Index oversampling) const {
  Layout layout{{side, oversampling, {}}, {}, {}};
  const auto place = [&](int axis, Index pixels) {
    const double middle = static_cast<double>(oversampling) * (disk.center[axis] + 0.5);
    const Index origin = side / 2 - std::lround(middle);
    const Index first = divide_up(std::max<Index>(-origin, 0), oversampling);
    layout.first_pixel.at(axis) = first;
    layout.window.corner.at(axis) = origin + oversampling * first;
    layout.axis[axis] = static_cast<double>(origin) + middle - 0.5;
    return std::min(pixels, (side - origin) / oversampling) - first;
  };
  layout.window.detector = {place(0, crop.shape.rows), place(1, crop.shape.columns)};
  return layout;
}

Index Detector::oversampling_for(double probe_width) const {
  const double most =
      std::min<double>(kMostOversampling, kWindowSides.back() / (2 * kFineAngle * disk.radius));
  return static_cast<Index>(
      std::clamp(std::ceil(probe_width / disk.radius), 1.0, std::max(most, 1.0)));
}

Index Detector::coarse_side(Index oversampling) const {
  return window_side(2 * kCoarseAngle * disk.long_radius() * static_cast<double>(oversampling));
}

Index Detector::fine_side(Index oversampling) const {
  const Vector2 beyond = stem::point(crop.shape.rows - 1, crop.shape.columns - 1) - disk.center;
  const double reach =
      std::max(disk.center.cwiseMax(beyond).maxCoeff() - 1, kFineAngle * disk.radius);
  return window_side(2 * reach * static_cast<double>(oversampling));
}

Image<float> Layout::cut(const Image<float>& whole) const {
  Image<float> part(window.detector);
  for (Index row = 0; row < part.shape.rows; ++row) {
    const float* line = &whole(first_pixel[0] + row, first_pixel[1]);
    std::transform(line, line + part.shape.columns, &part(row, 0),
                   [](float value) { return std::isnan(value) ? 0 : value; });
  }
  return part;
}

Likelihood Detector::likelihood(const Layout& layout) const {
  // The floor keeps a pixel that the model leaves dark from pulling without bound.
  constexpr double kOfOwnMean = 0.2;
  constexpr double kOfDisk = 0.003;
  const Shape shape = layout.window.detector;
  Likelihood likelihood{Image<float>(shape), Image<float>(shape)};
  for (Index row = 0; row < shape.rows; ++row) {
    for (Index column = 0; column < shape.columns; ++column) {
      const float own = mean(layout.first_pixel[0] + row, layout.first_pixel[1] + column);
      likelihood.weight(row, column) = std::isnan(own) ? 0 : 1;
      likelihood.floor(row, column) =
          static_cast<float>(kOfOwnMean * std::fmax(own, 0) + kOfDisk * level);
    }
  }
  return likelihood;
}

}  // namespace assay::ptycho
