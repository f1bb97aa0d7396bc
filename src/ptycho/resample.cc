#include "ptycho/resample.h"

#include <algorithm>
#include <cmath>

#include "core/numbers.h"
#include "stem/clean/disk.h"

namespace assay::ptycho {
namespace {

constexpr Index kLobes = 6;
constexpr Index kPhases = 1024;
using Taps = Eigen::Vector<float, 2 * kLobes>;

// For the pixels from kLobes - 1 before the one below a place.
const Taps& taps_at(double fraction) {
  static const std::vector<Taps> kTable = [] {
    const auto sinc = [](double x) { return x == 0 ? 1 : std::sin(kPi * x) / (kPi * x); };
    std::vector<Taps> table(kPhases + 1);
    for (Index phase = 0; phase <= kPhases; ++phase) {
      for (Index i = 0; i < 2 * kLobes; ++i) {
        const double x = static_cast<double>(i - kLobes + 1) - static_cast<double>(phase) / kPhases;
        table[phase][i] = static_cast<float>(sinc(x) * sinc(x / kLobes));
      }
      table[phase] /= table[phase].sum();
    }
    return table;
  }();
  return kTable[std::lround(fraction * kPhases)];
}

}  // namespace

Image<float> resample(Context& context, const Image<float>& image, Shape shape,
                      const Eigen::Matrix2d& matrix, const Eigen::Vector2d& offset) {
  Image<float> result(shape);
  context.for_each(shape.rows, [&](Index row) {
    for (Index column = 0; column < shape.columns; ++column) {
      const Eigen::Array2d place = offset + matrix * stem::point(row, column);
      const Eigen::Array2d below = place.floor();
      const Index top = static_cast<Index>(below[0]) - kLobes + 1;
      const Index left = static_cast<Index>(below[1]) - kLobes + 1;
      if (!image.shape.contains(top, left) ||
          !image.shape.contains(top + 2 * kLobes - 1, left + 2 * kLobes - 1))
        continue;
      const Taps& down = taps_at(place[0] - below[0]);
      Taps sums = Taps::Zero();
      for (Index i = 0; i < 2 * kLobes; ++i) sums += down[i] * Taps::Map(&image(top + i, left));
      result(row, column) = sums.dot(taps_at(place[1] - below[1]));
    }
  });
  return result;
}

}  // namespace assay::ptycho
