#include "simulate/microscope.h"

#include <Eigen/Geometry>

#include <cmath>

#include "core/numbers.h"
#include "core/reject.h"

namespace assay::simulate {
namespace {

constexpr double kElectronRestEnergy_keV = 510.99895;
constexpr double kComptonWavelength_A = 0.0242631023867;
constexpr double kFullWidthOverRms = 2.3548200450309493;

std::vector<Microscope::Term> parse_terms(std::map<std::string, double> values) {
  const auto take = [&](const std::string& name) {
    const auto entry = values.extract(name);
    const double value = entry ? entry.mapped() : 0;
    require_range(name, value, -1e9, 1e9);
    return value;
  };
  std::vector<Microscope::Term> terms;
  for (int n = 1; n <= 5; ++n) {
    for (int m = (n + 1) % 2; m <= n + 1; m += 2) {
      const double magnitude = 10 * take(fmt::format("C{}{}_nm", n, m));
      const double azimuth = m == 0 ? 0 : kDegree * take(fmt::format("phi{}{}_deg", n, m));
      terms.push_back({n, m, magnitude, azimuth, std::polar(1.0, -m * azimuth)});
    }
  }
  if (!values.empty()) {
    reject("There is no aberration '{}'; names look like C10_nm and phi12_deg.",
           values.begin()->first);
  }
  return terms;
}

}  // namespace

Microscope::Microscope(const Options& options)
    : lorentz_factor(1 + options.voltage_kV / kElectronRestEnergy_keV),
      wavelength(kComptonWavelength_A / std::sqrt(square(lorentz_factor) - 1)),
      semiangle(options.semiangle_mrad / 1000),
      source_rms(options.source_size_A / kFullWidthOverRms),
      focal_spread(10 * options.focal_spread_nm),
      elongation(std::sqrt(1 + options.ellipticity)),
      terms(parse_terms(options.aberrations)) {
  const auto rows = static_cast<double>(options.detector_shape.rows);
  const auto columns = static_cast<double>(options.detector_shape.columns);
  disk_radius_px = options.disk_radius_px.value_or(std::min(rows, columns) * 5 / 16);
  center_px = Eigen::Vector2d(options.center_px.value_or(std::array{rows / 2, columns / 2}).data());
  require_range("voltage", options.voltage_kV, 1, 3000, "kV");
  require_range("semiangle", options.semiangle_mrad, 0.1, 200, "mrad");
  require_range("rotation", options.rotation_deg, -720, 720, "degrees");
  require_range("disk's radius", disk_radius_px, 2, std::max(rows, columns), "pixels");
  require_range("disk centre's row", center_px[0], 0, rows - 1);
  require_range("disk centre's column", center_px[1], 0, columns - 1);
  require_range("source size", options.source_size_A, 0, 100, "angstroms");
  require_range("focal spread", options.focal_spread_nm, 0, 1000, "nm");
  require_range("ellipticity", options.ellipticity, 0, 1);
  require_range("ellipse's azimuth", options.ellipse_azimuth_deg, -720, 720, "degrees");

  detector_to_scan = Eigen::Rotation2Dd(kDegree * options.rotation_deg).toRotationMatrix();
  if (options.transposed) detector_to_scan.col(0).swap(detector_to_scan.col(1));
  const Eigen::Matrix2d axes =
      Eigen::Rotation2Dd(kDegree * options.ellipse_azimuth_deg).toRotationMatrix();
  make_round = axes * Eigen::Vector2d(1 / elongation, elongation).asDiagonal() * axes.transpose();
  detector_to_scan *= make_round;
}

double Microscope::phase_error(const Eigen::Vector2d& angle) const {
  const double size = angle.norm();
  if (size == 0) return 0;
  const std::complex<double> direction(angle[0] / size, angle[1] / size);
  std::array<double, 7> powers{1};
  std::array<std::complex<double>, 7> harmonics{1};
  for (std::size_t i = 1; i < powers.size(); ++i) {
    powers[i] = powers[i - 1] * size;
    harmonics[i] = harmonics[i - 1] * direction;
  }
  double path = 0;
  for (const Term& term : terms) {
    const double cosine = (harmonics[term.symmetry] * term.unwinding).real();
    path += term.magnitude * powers[term.order + 1] / (term.order + 1) * cosine;
  }
  return 2 * kPi * path / wavelength;
}

double Microscope::probe_radius() const {
  const double step = 1e-3 * semiangle;
  double steepest = 0;
  for (int degrees = 0; degrees < 360; degrees += 5) {
    const Eigen::Vector2d direction(std::cos(degrees * kDegree), std::sin(degrees * kDegree));
    const double rise =
        phase_error(semiangle * direction) - phase_error((semiangle - step) * direction);
    steepest = std::max(steepest, std::abs(rise) / step);
  }
  return steepest * wavelength / (2 * kPi) + 3 * (source_rms + focal_spread * semiangle);
}

}  // namespace assay::simulate
