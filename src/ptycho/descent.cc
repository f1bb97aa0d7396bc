#include "ptycho/descent.h"

#include <algorithm>

#include "core/numbers.h"

namespace assay::ptycho {
namespace {

using Row = Eigen::Map<Eigen::ArrayXf>;
using ConstRow = Eigen::Map<const Eigen::ArrayXf>;

constexpr double kNumberMemory = 0.8;
constexpr double kSquareMemory = 0.95;

// Whole rows, as one array.
struct Band {
  Index first;
  Index size;

  Row operator()(Image<float>& image) const { return {image.values.data() + first, size}; }
  ConstRow operator()(const Image<float>& image, Index shift = 0) const {
    return {image.values.data() + first + shift, size};
  }

  // Minus the Laplacian, over its largest eigenvalue. No light reaches the ends of the rows.
  [[nodiscard]] auto roughness(const Image<float>& image) const {
    const Index columns = image.shape.columns;
    return (*this)(image) / 2 - ((*this)(image, -1) + (*this)(image, 1) + (*this)(image, -columns) +
                                 (*this)(image, columns)) /
                                    8;
  }
};

// All but the first and the last row.
template <typename Body>
void for_each_band(Context& context, Shape shape, const Body& body) {
  const Index rows = divide_up(2048, shape.columns);
  context.for_each(divide_up(shape.rows - 2, rows), [&](Index band) {
    const Index first = 1 + band * rows;
    body(Band{first * shape.columns, std::min(rows, shape.rows - 1 - first) * shape.columns});
  });
}

// The level at which most of the light falls.
float typical(const Image<float>& light) {
  const Eigen::ArrayXf some = Eigen::Map<const Eigen::ArrayXf, 0, Eigen::InnerStride<7>>(
      light.values.data(), light.shape.size() / 7);
  return static_cast<float>(some.cast<double>().square().sum() /
                            std::max(some.cast<double>().sum(), 1e-300));
}

double step_size(int number, double thickness, double radius, bool searching) {
  const double reach = searching ? 1 : 0.25;
  if (number < 3) return 0.1 * reach;
  if (number < kThickness) return 0.015;
  if (number == kThickness) return 0.4 * reach;
  if (number < kAffine) return 0.03 * reach / std::max(thickness, 5.0);
  if (number < kBlur) return 0.005 * std::sqrt(reach) / radius;
  return number == kBlur ? 0.008 * reach : 0.002 * reach;
}

}  // namespace

void step_specimen(Context& context, const Evaluation& found, const Penalties& penalties,
                   double thickness, Pace pace, Momentum& momentum, Specimen& specimen) {
  constexpr float kMemory = 0.6F;
  constexpr float kLightMemory = 0.9F;
  constexpr float kDim = 0.1F;  // of the typical light; where there is less, steps shorten
  constexpr float kAmplitudeShare = 0.6F;
  constexpr float kMostLogAmplitude = 1;
  // While the thickness is wrong, a heavy column could otherwise settle whole turns too low.
  const float least_phase = pace.searching ? -3 : -INFINITY;
  // Through a thick specimen the slices' effects add out of step, and fine detail most so. The
  // loss is then flatter than the light says.
  const auto broad = static_cast<float>(pace.rate * (0.4 + 0.07 * std::min(thickness, 30.0)));
  const auto fine = static_cast<float>(pace.rate * (0.5 + 0.35 * std::min(thickness, 30.0)));
  const auto in_depth = static_cast<float>(
      pace.rate * 0.2 * std::min(1.0, thickness / static_cast<double>(specimen.slices())));

  const Shape shape = specimen.phase.shape;
  Specimen& speed = momentum.specimen;
  if (momentum.light.shape != shape) {
    momentum.light = found.light;
    speed = {Image<float>(shape), Image<float>(shape), {}, {}};
  }
  if (speed.layers.size() != specimen.layers.size())
    speed.layers.assign(specimen.layers.size(), Image<float>(shape));
  const float level = typical(momentum.light);
  const auto weigh = [&](double penalty) { return static_cast<float>(level * penalty); };
  const float roughness = weigh(penalties.roughness);
  const float amplitude = weigh(penalties.amplitude);
  const float layers = weigh(penalties.layers);
  const Specimen& slopes = found.by_specimen;

  for_each_band(context, shape, [&](const Band& band) {
    Row usual = band(momentum.light);
    const ConstRow now = band(found.light);
    usual = kLightMemory * usual + (1 - kLightMemory) * now;
    // A sharp probe lights a pixel seldom, and then brightly.
    const Eigen::ArrayXf curvature = (usual + now).max(4 * (now - usual)) + kDim * level;
    band(speed.phase) = kMemory * band(speed.phase) +
                        (band(slopes.phase) + roughness * band.roughness(specimen.phase)) /
                            (curvature + (broad + fine) * roughness);
    band(speed.log_amplitude) =
        kMemory * band(speed.log_amplitude) +
        (band(slopes.log_amplitude) + amplitude * band(specimen.log_amplitude) +
         roughness * band.roughness(specimen.log_amplitude)) /
            (curvature + (broad + fine) * (amplitude + roughness));
    if (specimen.layers.empty()) return;
    // The layers add up to nothing, so that the phase stays their sum.
    Eigen::ArrayXf mean = Eigen::ArrayXf::Zero(band.size);
    for (const Image<float>& slope : slopes.layers) mean += band(slope);
    mean /= static_cast<float>(specimen.slices());
    const Eigen::ArrayXf compliance = (curvature + in_depth * layers).inverse();
    for (Index slice = 0; slice < specimen.slices(); ++slice) {
      Row layer = band(specimen.layers[slice]);
      Row own = band(speed.layers[slice]);
      own = kMemory * own + (band(slopes.layers[slice]) - mean + layers * layer) * compliance;
      layer -= in_depth * own;
    }
  });
  for_each_band(context, shape, [&](const Band& band) {
    const auto step = [&](const Image<float>& image) {
      return broad * band(image) + fine * band.roughness(image);
    };
    band(specimen.phase) = (band(specimen.phase) - step(speed.phase)).max(least_phase);
    band(specimen.log_amplitude) =
        (band(specimen.log_amplitude) - kAmplitudeShare * step(speed.log_amplitude))
            .min(kMostLogAmplitude);
  });
}

void step_numbers(const Numbers& slopes, const Freedom& free, double radius, Pace pace,
                  Momentum& momentum, Numbers& numbers) {
  constexpr double kThinnest = 0.05;
  constexpr double kMostBlur = 0.9;
  const double thickness = numbers[kThickness];
  for (int i = 0; i < kNumbers; ++i) {
    if (!free.at(i)) continue;
    double& mean = momentum.numbers.at(i);
    double& squares = momentum.squares.at(i);
    mean = std::lerp(slopes.at(i), mean, kNumberMemory);
    squares = std::lerp(square(slopes.at(i)), squares, squares > 0 ? kSquareMemory : 0);
    if (squares > 0)
      numbers.at(i) -= std::min(pace.rate, 1.0) *
                       std::pow(pace.confidence, i == kThickness ? 2
                                                 : i < kBlur     ? 1
                                                                 : 0) *
                       step_size(i, thickness, radius, pace.searching) * mean / std::sqrt(squares);
  }
  if (free[kThickness]) numbers[kThickness] = std::max(numbers[kThickness], kThinnest);
  numbers[kBlur] = std::clamp(numbers[kBlur], 0.0, kMostBlur);
}

void step_modes(const std::vector<std::vector<Complex>>& slopes, Pace pace, Momentum& momentum,
                std::vector<std::vector<Complex>>& modes) {
  const double step = 0.015 * std::min(pace.rate, 1.0);
  if (momentum.modes.size() != modes.size()) {
    momentum.modes.assign(modes.size(), std::vector<Complex>(modes[0].size()));
    momentum.mode_squares.assign(modes.size(), 0);
  }
  for (std::size_t mode = 0; mode < modes.size(); ++mode) {
    const Index count = std::ssize(modes[mode]);
    const auto slope = Eigen::VectorXcd::Map(slopes[mode].data(), count);
    auto mean = Eigen::VectorXcd::Map(momentum.modes[mode].data(), count);
    double& squares = momentum.mode_squares[mode];
    squares = std::lerp(slope.squaredNorm() / static_cast<double>(count), squares,
                        squares > 0 ? kSquareMemory : 0);
    mean = kNumberMemory * mean + (1 - kNumberMemory) * slope;
    if (squares > 0)
      Eigen::VectorXcd::Map(modes[mode].data(), count) -= step / std::sqrt(squares) * mean;
  }
}

void step_background(const Evaluation& found, const Model& model, const Image<float>& mean,
                     Pace pace, Image<float>& background) {
  constexpr double kStep = 0.2;  // of Newton's
  const auto step = static_cast<float>(kStep * std::min(pace.rate, 1.0) /
                                       static_cast<double>(found.losses.size()));
  const auto [top, left] = model.layout().first_pixel;
  const auto [rows, columns] = found.by_background.shape;
  for (Index row = 0; row < rows; ++row) {
    for (Index column = 0; column < columns; ++column) {
      const float usual =
          std::fmax(mean(top + row, left + column), 0.0F) + model.likelihood().floor(row, column);
      background(top + row, left + column) -= step * usual * found.by_background(row, column);
    }
  }
}

Penalties gain_of_raising(const Evaluation& found, const Specimen& specimen) {
  const auto [rows, columns] = specimen.phase.shape;
  const Band inner{columns, (rows - 2) * columns};
  const Specimen& slopes = found.by_specimen;
  const auto along = [&](const Image<float>& slope, const auto& change) {
    return (inner(slope) * change).template cast<double>().sum();
  };
  Penalties gains{along(slopes.phase, inner.roughness(specimen.phase)),
                  along(slopes.log_amplitude, inner(specimen.log_amplitude))};
  for (std::size_t slice = 0; slice < specimen.layers.size(); ++slice)
    gains.layers += along(slopes.layers[slice], inner(specimen.layers[slice]));
  return gains;
}

}  // namespace assay::ptycho
