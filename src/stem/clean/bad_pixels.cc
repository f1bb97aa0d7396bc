#include <algorithm>
#include <cmath>

#include "core/numbers.h"
#include "stem/clean/faults.h"
#include "stem/clean/neighbours.h"

namespace assay::stem {
namespace {

constexpr double kBadPixelSigmas = 6;
constexpr double kHotRatio = 1.5;
constexpr double kDeadRatio = 0.2;
constexpr double kLeastShareOfDisk = 0.05;  // a smaller fault does no harm
constexpr Index kClusterReach = 3;
constexpr Index kWidestStripe = 4;
constexpr int kRounds = 6;

// Even on the rim, more than this share of a good pixel's surroundings is as bright as itself.
constexpr double kLeastCompany = 0.3;

// Judges the pixels of one sum of frames against their surroundings.
class Judge {
 public:
  explicit Judge(const Image<double>& sum) : sum_(sum), highest_(sum.shape), lowest_(sum.shape) {
    const Image<double> smooth = median_of_neighbours(sum);
    double bright = 0;
    for (const double value : smooth.values) bright = std::fmax(bright, value);
    harmless_ = bright > 0 ? kLeastShareOfDisk * bright : INFINITY;
    const double variance = variance_per_unit(smooth, bright);
    for (Index i = 0; i < sum.shape.size(); ++i) {
      const double level = sum.values[i];
      const double margin =
          kBadPixelSigmas * std::sqrt(variance * std::max(level, variance)) + harmless_;
      highest_.values[i] = kHotRatio * std::abs(level) + margin;
      lowest_.values[i] =
          level > bright / 4 ? std::min(kDeadRatio * level, level - margin) : -INFINITY;
    }
  }

  // The near test catches a pixel beside the rim, and the far one a cluster or a stripe.
  [[nodiscard]] bool is_hot(Index row, Index column) const {
    return sum_(row, column) > harmless_ &&
           (lonely(row, column, 1) || lonely(row, column, kClusterReach));
  }

  // A disk has no valleys.
  [[nodiscard]] bool is_dead(Index row, Index column) const {
    const auto wall = [&](Index down, Index right) {
      for (Index step = 1; step <= kWidestStripe; ++step) {
        const Index r = row + step * down;
        const Index c = column + step * right;
        if (sum_.shape.contains(r, c) && sum_(row, column) < lowest_(r, c)) return true;
      }
      return false;
    };
    return (wall(1, 0) && wall(-1, 0)) || (wall(0, 1) && wall(0, -1)) ||
           (wall(1, 1) && wall(-1, -1));
  }

 private:
  // It is 1 for electron counts; but detectors have gain, so it is measured.
  [[nodiscard]] double variance_per_unit(const Image<double>& smooth, double bright) const {
    std::vector<double> deviations;
    for (Index i = 0; i < smooth.shape.size(); ++i) {
      if (smooth.values[i] > bright / 2 && !std::isnan(sum_.values[i])) {
        deviations.push_back(square(sum_.values[i] - smooth.values[i]) / smooth.values[i]);
      }
    }
    // A few pixels that outshine the rest are a hot cluster, and say nothing about the noise.
    constexpr std::size_t kFewest = 20;
    constexpr double kMedianOfSquaredNormal = 0.455;
    return deviations.size() < kFewest ? 0 : median(deviations) / kMedianOfSquaredNormal;
  }

  [[nodiscard]] bool lonely(Index row, Index column, Index reach) const {
    double all = 0;
    double alike = 0;
    for_each_neighbour(sum_, row, column, reach, [&](Index r, Index c) {
      ++all;
      alike += sum_(row, column) <= highest_(r, c) ? 1 : 0;
    });
    return alike < kLeastCompany * all;
  }

  Image<double> sum_;
  Image<double> highest_;  // the most that a neighbour of each pixel can soundly hold
  Image<double> lowest_;   // and the least, for a pixel within the disk
  double harmless_;
};

// The brightest level that fills a square wider than any stripe.
double broad_level(const Image<double>& sum) {
  double level = 0;
  for (Index row = 0; row < sum.shape.rows; ++row) {
    for (Index column = 0; column < sum.shape.columns; ++column) {
      if (!(sum(row, column) > level)) continue;
      double least = sum(row, column);
      for_each_neighbour(sum, row, column, kWidestStripe / 2,
                         [&](Index r, Index c) { least = std::min(least, sum(r, c)); });
      level = std::max(level, least);
    }
  }
  return level;
}

// Whether a row or column outshines both sides nearly all the way across the disk, as the wide
// pixels between two chips do. at(line, i) is a pixel of it.
template <typename At>
bool is_seam(Shape lines, Index line, double lit, const At& at) {
  constexpr Index kShortest = 6;
  constexpr double kLeastShare = 0.8;
  if (line < kWidestStripe || line + kWidestStripe >= lines.rows) return false;
  Index length = 0;
  double brighter = 0;
  for (Index i = 0; i < lines.columns; ++i) {
    const double beside = std::fmax(at(line - kWidestStripe, i), at(line + kWidestStripe, i));
    if (!(beside > lit && at(line, i) > lit)) continue;
    ++length;
    brighter += at(line, i) > kHotRatio * beside ? 1 : 0;
  }
  return length >= kShortest && brighter >= kLeastShare * static_cast<double>(length);
}

void mark_seams(Image<double>& sum) {
  const Image<double> before = sum;
  const double lit = broad_level(sum) / 2;
  const auto [rows, columns] = sum.shape;
  for (Index row = 0; lit > 0 && row < rows; ++row) {
    if (is_seam(sum.shape, row, lit, before)) std::fill_n(&sum(row, 0), columns, NAN);
  }
  for (Index column = 0; lit > 0 && column < columns; ++column) {
    if (!is_seam({columns, rows}, column, lit, [&](Index c, Index r) { return before(r, c); }))
      continue;
    for (Index row = 0; row < rows; ++row) sum(row, column) = NAN;
  }
}

}  // namespace

void mark_bad_pixels(Image<double>& sum) {
  mark_seams(sum);
  // The worst faults hide milder ones, and a cluster's middle, until they are gone.
  for (int round = 0; round < kRounds; ++round) {
    const Judge judge(sum);
    const auto mark = [&](auto is_bad) {
      bool found = false;
      for (Index i = 0; i < sum.shape.size(); ++i) {
        if (std::isnan(sum.values[i]) ||
            !(judge.*is_bad)(i / sum.shape.columns, i % sum.shape.columns))
          continue;
        sum.values[i] = NAN;
        found = true;
      }
      return found;
    };
    // Hot pixels go first, or the dark between one and the disk would pass for a valley.
    if (!mark(&Judge::is_hot) && !mark(&Judge::is_dead)) break;
  }
}

void borrow_neighbours(const Image<double>& sum, Image<Index>& slots) {
  const Image<double> typical = fill_gaps(sum);
  for (Index row = 0; row < sum.shape.rows; ++row) {
    for (Index column = 0; column < sum.shape.columns; ++column) {
      if (!std::isnan(sum(row, column)) || slots(row, column) < 0) continue;
      slots(row, column) = -1;
      double closest = INFINITY;
      for (Index reach = 1; reach <= kWidestStripe && slots(row, column) < 0; ++reach) {
        for_each_neighbour(sum, row, column, reach, [&](Index r, Index c) {
          const double distance = std::abs(sum(r, c) - typical(row, column));
          if (slots(r, c) < 0 || distance >= closest) return;
          closest = distance;
          slots(row, column) = slots(r, c);
        });
      }
    }
  }
}

}  // namespace assay::stem
