#include "jobs/joint/handover_probe.h"

#include <Eigen/LU>

#include "core/fft.h"
#include "core/numbers.h"

namespace assay::jobs {
namespace {

using Wave = Image<std::complex<double>>;

// A reconstruction's images have their columns along the scan's.
Eigen::Matrix2d image_to_scan(const stem::Calibration& calibration) {
  const Eigen::Matrix2d steps = stem::scan_matrix(calibration);
  const stem::Vector2 along = steps.col(1).normalized();
  Eigen::Matrix2d axes;
  axes << (steps.col(0) - along * along.dot(steps.col(0))).normalized(), along;
  return axes;
}

// At a frequency in cycles a pixel, about the image's middle.
std::complex<double> transform_at(const Image<std::complex<float>>& image,
                                  const stem::Vector2& frequency) {
  const auto wave = [&](int axis, Index length) {
    Eigen::VectorXcf turns(length);
    const Index middle = length / 2;
    for (Index i = 0; i < length; ++i)
      turns[i] = std::polar(1.0, -2 * kPi * frequency[axis] * static_cast<double>(i - middle));
    return turns;
  };
  const auto [rows, columns] = image.shape;
  return wave(1, columns)
      .cwiseProduct(Eigen::MatrixXcf::Map(image.values.data(), columns, rows) * wave(0, rows))
      .sum();
}

Wave spectrum_of(const Experiment& experiment, const stem::Optics& optics, const ProbeGrid& grid,
                 std::size_t mode) {
  constexpr double kReachOfAFreeProbe = 1.25;
  const stem::Calibration& calibration = experiment.calibration;
  const stem::Units units(calibration.voltage_kV, calibration.semiangle_mrad);
  const stem::Coefficients chi = units.to_model(optics).coefficients;
  const double step = grid.step_mrad / calibration.semiangle_mrad;
  const auto [rows, columns] = grid.shape;
  Wave spectrum(grid.shape);
  for (Index i = 0; i < grid.shape.size(); ++i) {
    const stem::Vector2 bins(signed_frequency(i / columns, rows),
                             signed_frequency(i % columns, columns));
    const stem::Vector2 u = step * (grid.to_scan * bins);
    if (u.norm() > kReachOfAFreeProbe) continue;
    if (const ptycho::Result* stack = experiment.stack) {
      const double per_pixel = units.aperture_radius() * stack->pixel_size_A;
      spectrum.values[i] = transform_at(stack->probe[mode],
                                        per_pixel * (image_to_scan(calibration).transpose() * u));
    } else {
      spectrum.values[i] = std::polar(std::clamp((1 - u.norm()) / step + 0.5, 0.0, 1.0),
                                      -stem::wavefront_basis(u).dot(chi));
    }
  }
  return spectrum;
}

}  // namespace

std::array<double, 2> ProbeGrid::pixel_size_A(double voltage_kV) const {
  const double field = 1000 * stem::wavelength_A(voltage_kV) / step_mrad;
  return {field / static_cast<double>(shape.rows), field / static_cast<double>(shape.columns)};
}

Array draw_probe(const Experiment& experiment, const stem::Optics& optics, const ProbeGrid& grid) {
  const std::size_t modes = experiment.stack != nullptr ? experiment.stack->probe.size() : 1;
  const auto [rows, columns] = grid.shape;
  const Shape middle = grid.centred ? Shape{rows / 2, columns / 2} : Shape{};
  std::vector<std::complex<float>> values;
  for (std::size_t mode = 0; mode < modes; ++mode) {
    Wave wave = spectrum_of(experiment, optics, grid, mode);
    Fft<double>::plane(wave.shape, columns, FftSign::backward)(wave.values.data());
    for (Index i = 0; i < wave.shape.size(); ++i)
      values.emplace_back(
          wave(wrap(i / columns - middle.rows, rows), wrap(i % columns - middle.columns, columns)));
  }
  auto all = Eigen::VectorXcf::Map(values.data(), std::ssize(values));
  all *= static_cast<float>(std::sqrt(grid.power) / all.cast<std::complex<double>>().norm());
  const auto bytes = std::as_bytes(std::span(values));
  return {ElementType::complex64,
          {static_cast<Index>(modes), rows, columns},
          {bytes.begin(), bytes.end()}};
}

Eigen::Matrix2d fitted_steps(const Experiment& experiment) {
  const stem::Optics& optics = experiment.optics;
  const Eigen::Matrix2d shear{{1 + optics.scan_shear[0], 0}, {optics.scan_shear[1], 1}};
  return (1 + optics.scale_excess) * shear * stem::scan_matrix(experiment.calibration);
}

Eigen::Matrix2Xd fitted_positions(const Experiment& experiment) {
  const Shape scan = experiment.calibration.scan_shape;
  if (experiment.stack != nullptr) {
    const Image<float>& places = experiment.stack->positions;
    return image_to_scan(experiment.calibration) *
           Eigen::Matrix2Xf::Map(places.values.data(), 2, places.shape.rows).cast<double>();
  }
  Eigen::Matrix2Xd indices(2, scan.size());
  for (Index i = 0; i < scan.size(); ++i)
    indices.col(i) = stem::Vector2(i / scan.columns, i % scan.columns);
  return fitted_steps(experiment) * indices;
}

}  // namespace assay::jobs
