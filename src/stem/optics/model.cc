#include "stem/optics/model.h"

#include <Eigen/Cholesky>

#include <algorithm>
#include <cmath>
#include <complex>

#include "core/numbers.h"
#include "core/reject.h"
#include "stem/optics/parameters.h"

namespace assay::stem {
namespace {

// The mean products of the basis over the aperture, once a plane is projected out.
Gram aperture_gram() {
  constexpr int kRings = 64;
  constexpr int kSpokes = 16;  // exact for the harmonics up to 12 that the products contain
  constexpr int kSize = kCoefficients + 3;
  Eigen::MatrixXd samples(kSize, kRings * kSpokes);
  for (int ring = 0; ring < kRings; ++ring) {
    for (int spoke = 0; spoke < kSpokes; ++spoke) {
      const auto w = std::polar(std::sqrt((ring + 0.5) / kRings), 2 * kPi * spoke / kSpokes);
      const Vector2 u(w.real(), w.imag());
      samples.col(ring * kSpokes + spoke) << 1, u, wavefront_basis(u);
    }
  }
  const Eigen::MatrixXd products = samples * samples.transpose() / (kRings * kSpokes);
  const Eigen::MatrixXd mixed = products.topRightCorner(3, kCoefficients);
  return products.bottomRightCorner(kCoefficients, kCoefficients) -
         mixed.transpose() * products.diagonal().head(3).cwiseInverse().asDiagonal() * mixed;
}

}  // namespace

std::size_t Aberrations::index_of(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) {
    reject("There is no aberration '{}'; names look like C10_nm and phi12_deg.", name);
  }
  return found - kNames.begin();
}

double wavelength_A(double voltage_kV) {
  constexpr double kPlanck = 6.62607015e-34;
  constexpr double kElectronMass = 9.1093837015e-31;
  constexpr double kElementaryCharge = 1.602176634e-19;
  constexpr double kSpeedOfLight = 299792458;
  const double energy = 1000 * voltage_kV * kElementaryCharge;
  const double relativistic = 1 + energy / (2 * kElectronMass * square(kSpeedOfLight));
  return 1e10 * kPlanck / std::sqrt(2 * kElectronMass * energy * relativistic);
}

double wavefront_error(const Aberrations& a, const Aberrations& b, double voltage_kV,
                       double semiangle_mrad) {
  const Units units(voltage_kV, semiangle_mrad);
  return wavefront_rms(units.to_model({a}).coefficients - units.to_model({b}).coefficients);
}

bool Model::is_plausible() const {
  const Eigen::Array3d strains(scale, shear[0], shear[1]);
  return (strains > kLeastStrain).all() && (strains < kMostStrain).all();
}

Model Model::thin() const {
  Model other = *this;
  other.depth = 0;
  other.tilt.setZero();
  return other;
}

Model Model::ideal() const {
  Model other = *this;
  other.spread = other.blur = other.rim = other.amplitude_contrast = 0;
  return other;
}

Eigen::Matrix2d Model::strain() const {
  return Eigen::Matrix2d{{1, -shear[1]}, {0, 1 + shear[0]}} / ((1 + scale) * (1 + shear[0]));
}

Eigen::Vector3d Model::through_strain(const Eigen::Matrix2d& by_entry) const {
  const Eigen::Matrix2d matrix = strain();
  return {-by_entry.cwiseProduct(matrix).sum() / (1 + scale),
          -by_entry.row(0).dot(matrix.row(0)) / (1 + shear[0]), -by_entry(0, 1) * matrix(0, 0)};
}

Eigen::Matrix2d Model::detector_to_scan() const {
  const double cosine = std::cos(rotation);
  const double sine = std::sin(rotation);
  return transposed ? Eigen::Matrix2d{{-sine, cosine}, {cosine, sine}}
                    : Eigen::Matrix2d{{cosine, -sine}, {sine, cosine}};
}

Model Model::turned(double angle) const {
  const auto turn = [](const Vector2& pair, double by) {
    const auto w = std::complex(pair[0], pair[1]) * std::polar(1.0, by);
    return Vector2(w.real(), w.imag());
  };
  Model other = *this;
  other.rotation += angle;
  other.tilt = turn(tilt, angle);
  for (const auto& [n, m, index] : kTerms) {
    if (m > 0)
      other.coefficients.segment<2>(index) = turn(coefficients.segment<2>(index), m * angle);
  }
  return other;
}

Model Model::other_branch() const {
  Model other = *this;
  other.rotation += kPi;
  other.tilt = -tilt;
  other.amplitude_contrast = 0 - amplitude_contrast;
  other.defocus_slope = Vector2::Zero() - defocus_slope;
  for (const Term& term : kTerms) {
    if (term.order % 2 == 1)
      other.coefficients.segment(term.index, term.symmetry > 0 ? 2 : 1) *= -1;
  }
  return other;
}

Coefficients wavefront_basis(const Vector2& u) {
  std::array<Vector2, kHighestOrder + 2> powers;
  powers[0] = {1, 0};
  for (std::size_t m = 1; m < powers.size(); ++m) {
    const Vector2& last = powers[m - 1];
    powers[m] = {last[0] * u[0] - last[1] * u[1], last[0] * u[1] + last[1] * u[0]};
  }
  const double squared = u.squaredNorm();
  const std::array<double, 4> radial{1, squared, square(squared), squared * square(squared)};
  Coefficients basis;
  for (const auto& [n, m, index] : kTerms) {
    basis[index] = radial[(n + 1 - m) / 2] * powers[m][0];
    if (m > 0) basis[index + 1] = radial[(n + 1 - m) / 2] * powers[m][1];
  }
  return basis;
}

const Gram& wavefront_gram() {
  static const Gram kGram = aperture_gram();
  return kGram;
}

double wavefront_rms(const Coefficients& coefficients) {
  return std::sqrt(std::max(0.0, coefficients.dot(wavefront_gram() * coefficients)));
}

Units::Units(double voltage_kV, double semiangle_mrad)
    : wavelength_(wavelength_A(voltage_kV)), semiangle_(semiangle_mrad / 1000) {
  require_range("voltage", voltage_kV, 1, 3000, "kV");
  require_range("semiangle", semiangle_mrad, 0.1, 200, "mrad");
}

double Units::radians_per_nm(int order) const {
  return 10 * 2 * kPi * std::pow(semiangle_, order + 1) / ((order + 1) * wavelength_);
}

Model Units::to_model(const Optics& optics) const {
  Values values = values_of(optics);
  for (const Parameter& row : parameters()) {
    const auto pair = pair_of(row, values);
    const double magnitude = row.to_model(pair[0], *this);
    const double angle = row.symmetry * kDegree * pair[1];
    values[row.index] = magnitude * std::cos(angle);
    if (row.symmetry > 0) values[row.index + 1] = magnitude * std::sin(angle);
  }
  return with_values(
      Model{.transposed = optics.transposed,
            .blur = square(optics.detector_blur_px),
            .amplitude_contrast = optics.amplitude_contrast,
            .defocus_slope = Vector2(optics.defocus_slope.data()) * radians_per_slope()},
      values);
}

Optics Units::to_optics(const Model& model) const {
  Values values = values_of(model).array() + 0.0;  // adding zero turns -0 into 0
  for (const Parameter& row : parameters()) {
    const auto pair = pair_of(row, values);
    const bool positive = row.symmetry > 0 || row.signless;
    values[row.index] = row.to_optics(positive ? std::hypot(pair[0], pair[1]) : pair[0], *this);
    if (row.symmetry > 0)
      values[row.index + 1] = std::atan2(pair[1], pair[0]) / row.symmetry / kDegree;
  }
  Optics optics = with_values(Optics{{}, 0, model.transposed}, values);
  optics.detector_blur_px = std::sqrt(model.blur);
  optics.amplitude_contrast = model.amplitude_contrast;
  Vector2::Map(optics.defocus_slope.data()) = model.defocus_slope / radians_per_slope();
  optics.rotation_deg = std::fmod(std::fmod(optics.rotation_deg, 360) + 360, 360);
  return optics;
}

}  // namespace assay::stem
