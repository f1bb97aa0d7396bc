#include "stem/clean/disk.h"

#include <Eigen/Cholesky>
#include <Eigen/LU>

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
constexpr double kLeastEllipticity = 0.003;  // less moves no aberration by a hundredth of itself
constexpr double kMostEllipticity = 1.1;
constexpr double kOvalSigmas = 4.5;
constexpr double kFewestOvalSectors = 7;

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

// The symmetric matrix of unit determinant that gives `spread` equal axes.
Eigen::Matrix2d equalising(const Eigen::Matrix2d& spread) {
  const Eigen::Matrix2d root =
      spread + std::sqrt(spread.determinant()) * Eigen::Matrix2d::Identity();
  return root.inverse() * std::sqrt(root.determinant());
}

// The ellipse with the centroid, area and shape of the connected bright patch that holds most
// intensity. Diffracted disks and stray spots lose to it.
Disk brightest_patch(Image<double> pattern, double level) {
  Disk best;
  double best_intensity = 0;
  std::vector<std::pair<Index, Index>> pending;
  for (Index seed = 0; seed < pattern.shape.size(); ++seed) {
    Vector2 moment(0, 0);
    Eigen::Matrix2d products = Eigen::Matrix2d::Zero();
    Mean excess;
    pending.emplace_back(seed / pattern.shape.columns, seed % pattern.shape.columns);
    while (!pending.empty()) {
      const auto [row, column] = pending.back();
      pending.pop_back();
      if (!pattern.shape.contains(row, column) || !(pattern(row, column) > level)) continue;
      excess.add(std::exchange(pattern(row, column), level) - level);
      moment += point(row, column);
      products += point(row, column) * point(row, column).transpose();
      pending.insert(pending.end(),
                     {{row - 1, column}, {row + 1, column}, {row, column - 1}, {row, column + 1}});
    }
    if (excess.sum > best_intensity) {
      best_intensity = excess.sum;
      const Vector2 center = moment / excess.count;
      const Eigen::Matrix2d of_one_pixel = Eigen::Matrix2d::Identity() / 12;
      best = {center, std::sqrt(excess.count / kPi),
              equalising(products / excess.count - center * center.transpose() + of_one_pixel)};
    }
  }
  return best;
}

// The pixels of one wedge: a band across the rim, and a ring on each side that sets its levels.
struct Sector {
  Mean inside;
  Mean outside;
  Mean band;
  double predicted_area = 0;  // of the current disk, within the band
  double rim_length = 0;      // how fast that area grows with the radius
};

std::vector<Sector> survey_rim(const Image<double>& pattern, const Disk& disk, double smear) {
  const double half_band = std::min(std::max(2.0, 0.05 * disk.radius) + smear, disk.radius / 2);
  std::vector<Sector> sectors(std::clamp(std::lround(disk.radius), 4L, 16L));
  const auto count = static_cast<double>(sectors.size());
  for (Index row = 0; row < pattern.shape.rows; ++row) {
    for (Index column = 0; column < pattern.shape.columns; ++column) {
      const Vector2 offset = disk.offset(row, column);
      const double beyond = offset.norm() - disk.radius;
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

enum class Outline { round, oval };

// Moves the disk so that its area matches the pattern's in each sector. Measuring between local
// levels keeps scattered intensity from inflating the radius. Returns the rim's rms misfit.
std::optional<double> fit_rim(const Image<double>& pattern, double smear, Outline outline,
                              Disk& disk) {
  const std::vector<Sector> sectors = survey_rim(pattern, disk, smear);
  const auto count = static_cast<double>(sectors.size());
  Mean background;
  for (const Sector& sector : sectors) {
    if (sector.outside.count > 0) background.add(sector.outside.value());
  }
  const Index unknowns = outline == Outline::oval ? 5 : 3;
  Eigen::MatrixXd normal = Eigen::MatrixXd::Zero(unknowns, unknowns);
  Eigen::VectorXd moments = Eigen::VectorXd::Zero(unknowns);
  Mean squares;
  for (std::size_t i = 0; i < sectors.size(); ++i) {
    const Sector& sector = sectors[i];
    const double outside = (sector.outside.count > 0 ? sector.outside : background).value();
    const double inside = sector.inside.value();
    const bool on_detector = sector.rim_length > kPi * disk.radius / count;
    if (!on_detector || !(inside > kLeastContrast * std::abs(outside))) continue;
    const double area = (sector.band.sum - sector.band.count * outside) / (inside - outside);
    const double growth = (area - sector.predicted_area) / sector.rim_length;
    const double angle = 2 * kPi * static_cast<double>(i) / count;
    const Eigen::Vector<double, 5> all(1, std::cos(angle), std::sin(angle), std::cos(2 * angle),
                                       std::sin(2 * angle));
    normal += all.head(unknowns).lazyProduct(all.head(unknowns).transpose());
    moments += growth * all.head(unknowns);
    squares.add(square(growth));
  }
  if (squares.count < std::max(outline == Outline::oval ? kFewestOvalSectors : 3, count / 2))
    return std::nullopt;
  const Eigen::LDLT<Eigen::MatrixXd> factor(normal);
  const Eigen::VectorXd step = factor.solve(moments);
  const Eigen::Matrix2d stretch = disk.make_round.inverse();
  disk.radius += step[0];
  disk.center += stretch * step.segment<2>(1);
  if (outline == Outline::oval) {
    const Eigen::Matrix2d grown =
        stretch * (Eigen::Matrix2d::Identity() +
                   Eigen::Matrix2d{{step[3], step[4]}, {step[4], -step[3]}} / disk.radius);
    disk.make_round = equalising(grown * grown.transpose());
    const auto variance = [&](Index i) {
      const Eigen::VectorXd column = factor.solve(Eigen::VectorXd(Eigen::VectorXd::Unit(5, i)));
      return column[i] * squares.sum / (squares.count - 5);
    };
    disk.ellipticity_error =
        2 * (1 + disk.ellipticity()) * std::sqrt(std::max(variance(3), variance(4))) / disk.radius;
  }
  return std::sqrt(squares.value());
}

std::optional<Disk> settle_rim(const Image<double>& pattern, double smear, Outline outline,
                               Disk disk) {
  if (outline == Outline::round) disk.make_round.setIdentity();
  std::optional<double> misfit;
  for (int round = 0; round < 8; ++round) {
    if (!(disk.radius >= kSmallestDiskRadius && disk.ellipticity() <= kMostEllipticity))
      return std::nullopt;
    misfit = fit_rim(pattern, smear, outline, disk);
    if (!misfit) return std::nullopt;
  }
  if (!(*misfit <= kMostOutOfRound * disk.radius + 0.1)) return std::nullopt;
  return disk;
}

}  // namespace

double Disk::ellipticity() const {
  const double half_gap = std::hypot((make_round(0, 0) - make_round(1, 1)) / 2, make_round(0, 1));
  return square(make_round.trace() / 2 + half_gap) - 1;
}

double Disk::azimuth() const {
  return std::atan2(0 - 2 * make_round(0, 1), make_round(1, 1) - make_round(0, 0)) / 2;
}

Eigen::Matrix2d rounding_of(double ellipticity, double azimuth) {
  const double elongation = std::sqrt(1 + ellipticity);
  const Vector2 along(std::cos(azimuth), std::sin(azimuth));
  return elongation * Eigen::Matrix2d::Identity() +
         (1 / elongation - elongation) * along * along.transpose();
}

std::optional<Disk> find_disk(Image<double> pattern, double smear) {
  const Image<double> smooth = median_of_neighbours(fill_gaps(pattern));
  const auto level = dividing_level(smooth);
  if (!level) return std::nullopt;
  const Disk patch = brightest_patch(smooth, *level);
  const double pedestal = quantile(smooth.values, 0.01);
  for (double& value : pattern.values) value -= pedestal;
  auto oval = settle_rim(pattern, smear, Outline::oval, patch);
  if (oval &&
      oval->ellipticity() > std::max(kLeastEllipticity, kOvalSigmas * oval->ellipticity_error))
    return oval;
  return settle_rim(pattern, smear, Outline::round, patch);
}

}  // namespace assay::stem
