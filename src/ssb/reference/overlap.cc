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
  const Vector2 down = to_scan_axes(model, aperture.to_pixels().row(0));
  const Vector2 right = to_scan_axes(model, aperture.to_pixels().row(1));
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

Wavefront::Wavefront(const Coefficients& coefficients, const Vector2& u) {
  const double radius = u.norm();
  if (radius == 0) return;
  const auto radial = powers_of(radius);
  const auto harmonics = harmonics_of(u);
  for (const auto& [n, m, index] : kTerms) {
    const double even = basis[index] = radial[n + 1] * harmonics[m].real();
    const double odd = radial[n + 1] * harmonics[m].imag();
    if (m > 0) basis[index + 1] = odd;
    const double a = coefficients[index];
    const double b = m > 0 ? coefficients[index + 1] : 0;
    value += a * even + b * odd;
    slope +=
        ((n + 1) * (a * even + b * odd) * u + m * (b * even - a * odd) * Vector2(-u[1], u[0])) /
        (radius * radius);
  }
}

Envelope::Envelope(const Model& model, const Vector2& k, const Vector2& q, double sign) {
  const double lever = Model::lever(k, q, sign);
  const double depth_phase = model.depth * (lever - q.dot(model.tilt));
  const double coherence = std::exp(-2 * model.spread * lever * lever);
  value = coherence * sinc(depth_phase);

  const double by_depth_phase = coherence * sinc_slope(depth_phase);
  const double by_lever = model.depth * by_depth_phase - 4 * model.spread * lever * value;
  gradient[kRotation] = by_lever * q.dot(Vector2(-k[1], k[0]));
  gradient[kDepth] = by_depth_phase * (lever - q.dot(model.tilt));
  gradient.segment<2>(kTilt) = -by_depth_phase * model.depth * q;
  gradient[kSpread] = -2 * lever * lever * value;
  by_frequency = by_lever * (k - sign * q) - by_depth_phase * model.depth * model.tilt;
}

Complex sideband(const Model& model, const Vector2& k, const Vector2& q, double sign,
                 const Aperture& aperture) {
  const Vector2 u = k - sign * q;
  const double opening = amplitude(model, u / (1 + model.rim), aperture).value;
  if (opening == 0) return 0;
  return Envelope(model, k, q, sign).value * opening *
         std::polar(1.0, -chi(model.coefficients, u)) * std::conj(probe(model, k, aperture));
}

ComplexGradient sideband_gradient(const Model& model, const Vector2& k, const Vector2& nominal,
                                  double sign, const Aperture& aperture) {
  const Vector2 q = model.strain() * nominal;
  const Vector2 u = k - sign * q;
  const Amplitude opening = amplitude(model, u / (1 + model.rim), aperture);
  const double own = amplitude(model, k, aperture).value;
  if (opening.value == 0 || own == 0) return ComplexGradient::Zero();
  const Wavefront shifted(model.coefficients, u);
  const Wavefront direct(model.coefficients, k);
  const Envelope envelope(model, k, q, sign);
  const Vector2 edge = opening.slope / (1 + model.rim);

  // The sideband is own * exp(i angle) * size. The aperture turns with the detector, so it sees
  // only the shift turn.
  Gradient of_angle = Gradient::Zero();
  of_angle.head<kCoefficients>() = direct.basis - shifted.basis;
  of_angle[kRotation] = (direct.slope - shifted.slope).dot(Vector2(-k[1], k[0]));
  of_angle.tail<3>() = model.through_strain(sign * shifted.slope * nominal.transpose());
  Gradient of_size = opening.value * envelope.gradient;
  of_size[kRotation] += envelope.value * sign * edge.dot(Vector2(-q[1], q[0]));
  of_size[kRim] = -envelope.value * edge.dot(u) / (1 + model.rim);
  of_size.tail<3>() = model.through_strain(
      (opening.value * envelope.by_frequency - sign * envelope.value * edge) * nominal.transpose());
  return std::polar(own, direct.value - shifted.value) *
         (of_size + Complex(0, opening.value * envelope.value) * of_angle);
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
