#include "ssb/reference/overlap.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace assay::ssb::reference {
namespace {

double sinc(double x) { return std::abs(x) < 1e-6 ? 1 : std::sin(x) / x; }

double sinc_slope(double x) { return std::abs(x) < 1e-4 ? -x / 3 : (std::cos(x) - sinc(x)) / x; }

// 1, x, and so on up to the highest power in the wavefront.
template <typename Number>
auto powers_of(Number x) {
  std::array<Number, kTerms.back().order + 2> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * x;
  return powers;
}

// Element m is cos(m azimuth) + i sin(m azimuth).
auto harmonics_of(const Vector2& u) { return powers_of(Complex(u[0], u[1]) / u.norm()); }

}  // namespace

Vector2 to_scan_axes(const Model& model, const Vector2& pixel) {
  const double row = model.transposed ? pixel[1] : pixel[0];
  const double column = model.transposed ? pixel[0] : pixel[1];
  return {row * std::cos(model.rotation) - column * std::sin(model.rotation),
          row * std::sin(model.rotation) + column * std::cos(model.rotation)};
}

double chi(const Coefficients& coefficients, const Vector2& u) {
  if (u.norm() == 0) return 0;
  const auto radial = powers_of(u.norm());
  const auto harmonics = harmonics_of(u);
  double sum = 0;
  for (const auto& [n, m, index] : kTerms) {
    const double a = coefficients[index];
    const double b = m > 0 ? coefficients[index + 1] : 0;
    sum += radial[n + 1] * (a * harmonics[m].real() + b * harmonics[m].imag());
  }
  return sum;
}

Amplitude amplitude(const Model& model, const Vector2& u, const Aperture& aperture) {
  if (!aperture.measured) {
    const double value = std::clamp((1 - u.norm()) / aperture.width + 0.5, 0.0, 1.0);
    if (value == 0 || value == 1 || u.norm() == 0) return {value};
    return {value, -u / (u.norm() * aperture.width)};
  }
  const Vector2 down = to_scan_axes(model, {1, 0}) / aperture.width;
  const Vector2 right = to_scan_axes(model, {0, 1}) / aperture.width;
  const Vector2 place = aperture.measured->center + Vector2(u.dot(down), u.dot(right));
  Amplitude sum;
  for (Index corner = 0; corner < 4; ++corner) {
    const Index row = static_cast<Index>(std::floor(place[0])) + corner / 2;
    const Index column = static_cast<Index>(std::floor(place[1])) + corner % 2;
    if (!aperture.measured->amplitude.shape.contains(row, column)) continue;
    const double value = aperture.measured->amplitude(row, column);
    const Vector2 weights = 1 - (place - point(row, column)).array().abs();
    sum.value += value * weights.prod();
    sum.slope += value * ((corner / 2 == 0 ? -1 : 1) * weights[1] * down +
                          (corner % 2 == 0 ? -1 : 1) * weights[0] * right);
  }
  return sum;
}

Complex probe(const Model& model, const Vector2& u, const Aperture& aperture) {
  const double value = amplitude(model, u, aperture).value;
  return value == 0 ? 0 : std::polar(value, -chi(model.coefficients, u));
}

Eigen::Vector<Complex, kCoefficients + 1> probe_derivatives(const Model& model, const Vector2& u,
                                                            const Aperture& aperture,
                                                            const Vector2& motion) {
  Eigen::Vector<Complex, kCoefficients + 1> derivatives;
  derivatives.setZero();
  const Coefficients& coefficients = model.coefficients;
  const auto [size, slope] = amplitude(model, u, aperture);
  const double radius = u.norm();
  if (size == 0 || radius == 0) return derivatives;

  const auto radial = powers_of(radius);
  const auto harmonics = harmonics_of(u);
  const double radius_rate = u.dot(motion) / radius;
  const double azimuth_rate = (u[0] * motion[1] - u[1] * motion[0]) / (radius * radius);
  const Complex value = probe(model, u, aperture);
  const Complex by_chi = Complex(0, -1) * value;
  double chi_rate = 0;
  for (const auto& [n, m, index] : kTerms) {
    const double even = radial[n + 1] * harmonics[m].real();
    const double odd = radial[n + 1] * harmonics[m].imag();
    const double a = coefficients[index];
    const double b = m > 0 ? coefficients[index + 1] : 0;
    derivatives[index] = by_chi * even;
    if (m > 0) derivatives[index + 1] = by_chi * odd;
    chi_rate += (n + 1) * (a * even + b * odd) * radius_rate / radius +
                m * (b * even - a * odd) * azimuth_rate;
  }
  const double amplitude_rate = slope.dot(motion - Vector2(-u[1], u[0]));
  derivatives[kCoefficients] = by_chi * chi_rate + value * amplitude_rate / size;
  return derivatives;
}

double Envelope::value() const { return sinc(model_.depth_phase(k_, q_, sign_)); }

Gradient Envelope::gradient() const {
  Gradient of_depth_phase = Gradient::Zero();
  of_depth_phase[kRotation] = model_.depth * q_.dot(Vector2(-k_[1], k_[0]));
  of_depth_phase[kDepth] = q_.dot(k_ - model_.tilt) - sign_ * q_.squaredNorm() / 2;
  of_depth_phase.segment<2>(kTilt) = -model_.depth * q_;
  return sinc_slope(model_.depth_phase(k_, q_, sign_)) * of_depth_phase;
}

Complex sideband(const Model& model, const Vector2& k, const Vector2& q, double sign,
                 const Aperture& aperture) {
  const Complex shifted = probe(model, k - sign * q, aperture);
  if (shifted == 0.0) return 0;
  return Envelope(model, k, q, sign).value() * shifted * std::conj(probe(model, k, aperture));
}

ComplexGradient sideband_gradient(const Model& model, const Vector2& k, const Vector2& q,
                                  double sign, const Aperture& aperture) {
  const Vector2 u = k - sign * q;
  const Complex shifted = probe(model, u, aperture);
  ComplexGradient of_probes = ComplexGradient::Zero();
  if (shifted == 0.0) return of_probes;
  const Complex direct = probe(model, k, aperture);
  const Vector2 motion(-k[1], k[0]);
  of_probes.head<kRotation + 1>() =
      probe_derivatives(model, u, aperture, motion) * std::conj(direct) +
      shifted * probe_derivatives(model, k, aperture, motion).conjugate();
  const Envelope envelope(model, k, q, sign);
  return envelope.value() * of_probes + shifted * std::conj(direct) * envelope.gradient();
}

Eigen::Vector2cd sidebands(const Model& model, const Vector2& k, const Vector2& q,
                           const Aperture& aperture) {
  return {sideband(model, k, q, 1, aperture), std::conj(sideband(model, k, q, -1, aperture))};
}

Complex overlap(const Model& model, const Vector2& k, const Vector2& q, const Aperture& aperture) {
  const Eigen::Vector2cd terms = sidebands(model, k, q, aperture);
  return terms[0] - terms[1];
}

}  // namespace assay::ssb::reference
