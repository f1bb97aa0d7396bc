#include "ssb/views.h"

#include <cmath>

#include "core/fft.h"
#include "core/numbers.h"
#include "ssb/reference/overlap.h"

namespace assay::ssb {

Disk disk_of(const Calibration& calibration) {
  return {Vector2(calibration.center_px.data()), calibration.disk_radius_px,
          rounding_of(calibration.ellipticity, calibration.ellipse_azimuth_deg * kDegree)};
}

namespace {

Index square_side(const Calibration& calibration) {
  return 2 * static_cast<Index>(std::ceil(disk_of(calibration).long_radius())) + 2;
}

// Where the disk's centre lies in its square.
Vector2 center_in_square(const Calibration& calibration) {
  const Vector2 center(calibration.center_px.data());
  return center.array() - center.array().floor() + std::ceil(disk_of(calibration).long_radius());
}

}  // namespace

Sidebands lay_out_sidebands(const Samples& samples, const Calibration& calibration) {
  const Index side = square_side(calibration);
  const double radius = Units(calibration.voltage_kV, calibration.semiangle_mrad).aperture_radius();
  const Image<float> empty({side * std::ssize(samples.list), side});
  Sidebands sidebands{{}, {}, empty, empty};
  Index top = 0;
  for (const Sample& sample : samples.list) {
    sidebands.row_inv_A.push_back(radius * sample.frequency[0]);
    sidebands.column_inv_A.push_back(radius * sample.frequency[1]);
    for (Index i = 0; i < sample.values->size(); ++i) {
      const Vector2 place = center_in_square(calibration) +
                            samples.pixels.aperture.to_pixels() * samples.pixels.positions[i];
      const Index row = top + std::lround(place[0]);
      const std::complex<float> value((*sample.values)[i] / samples.weights[i]);
      sidebands.real(row, std::lround(place[1])) = value.real();
      sidebands.imag(row, std::lround(place[1])) = value.imag();
    }
    top += side;
  }
  return sidebands;
}

std::array<Image<std::complex<float>>, 2> compare_sideband(const Result& result, Index i) {
  const Calibration& calibration = result.calibration;
  const Sidebands& sidebands = result.sidebands;
  const Units units(calibration.voltage_kV, calibration.semiangle_mrad);
  const Model model = units.to_model(result.fit);
  const Vector2 q =
      Vector2(sidebands.row_inv_A[i], sidebands.column_inv_A[i]) / units.aperture_radius();
  const Disk disk = disk_of(calibration);
  const Aperture aperture{1 / disk.radius, given_aperture(result.settings, disk), disk.make_round};
  const Index side = sidebands.real.shape.columns;
  Image<std::complex<float>> measured({side, side});
  Image<std::complex<float>> modelled({side, side});
  std::complex<float> product = 0;
  float power = 0;
  for (Index cell = 0; cell < side * side; ++cell) {
    const Index from = i * side * side + cell;
    const auto value =
        measured.values[cell] = {sidebands.real.values[from], sidebands.imag.values[from]};
    if (value == 0.0F) continue;
    const Vector2 pixel = disk.make_round *
                          (point(cell / side, cell % side) - center_in_square(calibration)) *
                          aperture.width;
    const auto gamma = modelled.values[cell] =
        reference::overlap(model, model.detector_to_scan() * pixel, q, aperture);
    product += value * std::conj(gamma);
    power += std::norm(gamma);
  }
  for (auto& value : modelled.values) value *= power > 0 ? product / power : 0;
  return {measured, modelled};
}

Image<float> wavefront_map(const Result& result, Index side) {
  const Model model =
      Units(result.calibration.voltage_kV, result.calibration.semiangle_mrad).to_model(result.fit);
  Image<float> chi({side, side}, NAN);
  for (Index cell = 0; cell < side * side; ++cell) {
    const Vector2 u =
        (2 * point(cell / side, cell % side).array() + 1) / static_cast<double>(side) - 1;
    if (u.norm() <= 1)
      chi.values[cell] = static_cast<float>(wavefront_basis(u).dot(model.coefficients));
  }
  return chi;
}

Diffractogram diffractogram(const Result& result, Index longest_side) {
  const Image<float>& phase = result.phase;
  const Shape shape{std::min(phase.shape.rows, longest_side),
                    std::min(phase.shape.columns, longest_side)};
  const auto hann = [](Index i, Index length) {
    return square(std::sin(kPi * (static_cast<double>(i) + 0.5) / static_cast<double>(length)));
  };
  Image<std::complex<double>> spectrum(shape);
  for (Index row = 0; row < shape.rows; ++row) {
    for (Index column = 0; column < shape.columns; ++column) {
      spectrum(row, column) = hann(row, shape.rows) * hann(column, shape.columns) *
                              phase(row + (phase.shape.rows - shape.rows) / 2,
                                    column + (phase.shape.columns - shape.columns) / 2);
    }
  }
  Fft<double>::plane(shape, shape.columns, FftSign::forward)(spectrum.values.data());
  const Calibration& calibration = result.calibration;
  const double passed =
      2.1 * Units(calibration.voltage_kV, calibration.semiangle_mrad).aperture_radius();
  const auto cropped = [&](Index length, double step_A) {
    const double share = std::min(1.0, 2 * passed * step_A / result.upsampling_factor);
    return std::max(1L, std::lround(share * static_cast<double>(length)));
  };
  Image<float> shown({cropped(shape.rows, calibration.row_step_A()),
                      cropped(shape.columns, calibration.column_step_A())});
  for (Index row = 0; row < shown.shape.rows; ++row) {
    for (Index column = 0; column < shown.shape.columns; ++column) {
      shown(row, column) = static_cast<float>(
          std::sqrt(std::norm(spectrum(wrap(row - shown.shape.rows / 2, shape.rows),
                                       wrap(column - shown.shape.columns / 2, shape.columns)))));
    }
  }
  // Below about the noise the scale is linear, so that the empty corners do not take up its range.
  const double floor = std::max(quantile({shown.values.begin(), shown.values.end()}, 0.75), 1e-30);
  for (float& value : shown.values) value = static_cast<float>(std::log1p(value / floor));
  return {shown, std::min(passed, 0.5 / result.pixel_size_A)};
}

}  // namespace assay::ssb
