#include "stem/clean/disk.h"

#include <Eigen/Cholesky>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/numbers.h"
#include "stem/clean/neighbours.h"

namespace assay::stem {
namespace {

constexpr double kLeastContrast = 1.15;   // inside the rim over outside it
constexpr double kMostOutOfRound = 0.06;  // the rim's rms distance from the circle, over the radius
constexpr double kLevelRingWidth = 2;

struct Mean {
  double sum = 0;
  double count = 0;

  void add(double value) {
    sum += value;
    ++count;
  }
  [[nodiscard]] double value() const { return sum / count; }
};

// The level halfway between the means of the pixels above it and of those below.
std::optional<double> dividing_level(const Image<double>& pattern) {
  const std::vector<double>& values = pattern.values;
  const auto [darkest, brightest] = std::ranges::minmax(values);
  if (!(brightest > darkest)) return std::nullopt;
  double level = (darkest + brightest) / 2;
  for (int round = 0; round < 20; ++round) {
    Mean bright;
    Mean dark;
    for (const double value : values) (value > level ? bright : dark).add(value);
    level = (bright.value() + dark.value()) / 2;
  }
  return level;
}

// The circle with the centroid and area of the connected bright patch that holds most intensity.
// Diffracted disks and stray spots lose to it.
Circle brightest_patch(Image<double> pattern, double level) {
  Circle best;
  double best_intensity = 0;
  std::vector<std::pair<Index, Index>> pending;
  for (Index seed = 0; seed < pattern.shape.size(); ++seed) {
    Vector2 moment(0, 0);
    Mean excess;
    pending.emplace_back(seed / pattern.shape.columns, seed % pattern.shape.columns);
    while (!pending.empty()) {
      const auto [row, column] = pending.back();
      pending.pop_back();
      if (!pattern.shape.contains(row, column) || !(pattern(row, column) > level)) continue;
      excess.add(std::exchange(pattern(row, column), level) - level);
      moment += point(row, column);
      pending.insert(pending.end(),
                     {{row - 1, column}, {row + 1, column}, {row, column - 1}, {row, column + 1}});
    }
    if (excess.sum > best_intensity) {
      best_intensity = excess.sum;
      best = {moment / excess.count, std::sqrt(excess.count / kPi)};
    }
  }
  return best;
}

// The pixels of one wedge: a band across the rim, and a ring on each side that sets its levels.
struct Sector {
  Mean inside;
  Mean outside;
  Mean band;
  double predicted_area = 0;  // of the current circle, within the band
  double rim_length = 0;      // how fast that area grows with the radius
};

std::vector<Sector> survey_rim(const Image<double>& pattern, const Circle& circle, double smear) {
  const double half_band = std::min(std::max(2.0, 0.05 * circle.radius) + smear, circle.radius / 2);
  std::vector<Sector> sectors(std::clamp(std::lround(circle.radius), 4L, 16L));
  const auto count = static_cast<double>(sectors.size());
  for (Index row = 0; row < pattern.shape.rows; ++row) {
    for (Index column = 0; column < pattern.shape.columns; ++column) {
      const Vector2 offset = point(row, column) - circle.center;
      const double beyond = offset.norm() - circle.radius;
      const double value = pattern(row, column);
      if (std::abs(beyond) > half_band + kLevelRingWidth || std::isnan(value)) continue;
      const double turns = std::atan2(offset[1], offset[0]) / (2 * kPi);
      Sector& sector = sectors[wrap(std::lround(turns * count), std::ssize(sectors))];
      if (std::abs(beyond) > half_band) {
        (beyond < 0 ? sector.inside : sector.outside).add(value);
      } else {
        sector.band.add(value);
        sector.predicted_area += std::clamp(0.5 - beyond, 0.0, 1.0);
        sector.rim_length += std::max(0.0, 1 - std::abs(beyond));
      }
    }
  }
  return sectors;
}

// Moves the circle so that its area matches the pattern's in each sector. Measuring between local
// levels keeps scattered intensity from inflating the radius. Returns the rim's rms misfit.
std::optional<double> fit_rim(const Image<double>& pattern, double smear, Circle& circle) {
  const std::vector<Sector> sectors = survey_rim(pattern, circle, smear);
  const auto count = static_cast<double>(sectors.size());
  Mean background;
  for (const Sector& sector : sectors) {
    if (sector.outside.count > 0) background.add(sector.outside.value());
  }
  Eigen::Matrix3d normal = Eigen::Matrix3d::Zero();
  Eigen::Vector3d moments = Eigen::Vector3d::Zero();
  Mean squares;
  for (std::size_t i = 0; i < sectors.size(); ++i) {
    const Sector& sector = sectors[i];
    const double outside = (sector.outside.count > 0 ? sector.outside : background).value();
    const double inside = sector.inside.value();
    const bool on_detector = sector.rim_length > kPi * circle.radius / count;
    if (!on_detector || !(inside > kLeastContrast * std::abs(outside))) continue;
    const double area = (sector.band.sum - sector.band.count * outside) / (inside - outside);
    const double growth = (area - sector.predicted_area) / sector.rim_length;
    const double angle = 2 * kPi * static_cast<double>(i) / count;
    const Eigen::Vector3d harmonics(1, std::cos(angle), std::sin(angle));
    normal += harmonics * harmonics.transpose();
    moments += growth * harmonics;
    squares.add(square(growth));
  }
  if (squares.count < std::max(3.0, count / 2)) return std::nullopt;
  const Eigen::Vector3d step = normal.ldlt().solve(moments);
  circle.radius += step[0];
  circle.center += step.tail<2>();
  return std::sqrt(squares.value());
}

}  // namespace

std::optional<Circle> find_disk(Image<double> pattern, double smear) {
  const Image<double> smooth = median_of_neighbours(fill_gaps(pattern));
  const auto level = dividing_level(smooth);
  if (!level) return std::nullopt;
  Circle circle = brightest_patch(smooth, *level);
  const double pedestal = quantile(smooth.values, 0.01);
  for (double& value : pattern.values) value -= pedestal;
  std::optional<double> misfit;
  for (int round = 0; round < 8; ++round) {
    misfit = circle.radius >= kSmallestDiskRadius ? fit_rim(pattern, smear, circle) : std::nullopt;
    if (!misfit) return std::nullopt;
  }
  if (!(*misfit <= kMostOutOfRound * circle.radius + 0.1)) return std::nullopt;
  return circle;
}

}  // namespace assay::stem
