#include "ssb/views.h"

#include <cmath>

#include "core/numbers.h"
#include "ssb/reference/overlap.h"
#include "stem/spectrum_view.h"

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
  const Calibration& calibration = result.calibration;
  const double passed =
      2.1 * Units(calibration.voltage_kV, calibration.semiangle_mrad).aperture_radius();
  const auto share = [&](double step_A) { return 2 * passed * step_A / result.upsampling_factor; };
  return {draw_spectrum(result.phase, longest_side,
                        {share(calibration.row_step_A()), share(calibration.column_step_A())}),
          std::min(passed, 0.5 / result.pixel_size_A)};
}

}  // namespace assay::ssb
