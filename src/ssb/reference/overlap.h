#pragma once

#include <complex>

#include "ssb/backend.h"

// The formulas of docs/method.md in float64. Frequencies are in aperture radii and the scan's axes.
namespace assay::ssb::reference {

using Complex = std::complex<double>;

Vector2 to_scan_axes(const Model& model, const Vector2& pixel);

double chi(const Coefficients& coefficients, const Vector2& u);

// A(u) and its gradient. A measured aperture turns with the detector.
struct Amplitude {
  double value = 0;
  Vector2 slope = Vector2::Zero();
};
Amplitude amplitude(const Model& model, const Vector2& u, const Aperture& aperture);
Complex probe(const Model& model, const Vector2& u, const Aperture& aperture);

// chi(u), its gradient, and each coefficient's part in it.
struct Wavefront {
  Wavefront(const Coefficients& coefficients, const Vector2& u);

  double value = 0;
  Vector2 slope = Vector2::Zero();
  Coefficients basis = Coefficients::Zero();
};

// What weakens the sideband of P(k - sign q): the specimen's depth, and the focal spread.
struct Envelope {
  Envelope(const Model& model, const Vector2& k, const Vector2& q, double sign);

  double value;
  Gradient gradient = Gradient::Zero();
  Vector2 by_frequency;
};

// P(k - sign q) conj P(k) times its envelope.
Complex sideband(const Model& model, const Vector2& k, const Vector2& q, double sign,
                 const Aperture& aperture);

// The gradient of that, where q is the model's strain times `nominal`.
using ComplexGradient = Eigen::Vector<Complex, kParameters>;
ComplexGradient sideband_gradient(const Model& model, const Vector2& k, const Vector2& nominal,
                                  double sign, const Aperture& aperture);

// T1, the sideband of sign 1, and T2, the conjugate of the other.
Eigen::Vector2cd sidebands(const Model& model, const Vector2& k, const Vector2& q,
                           const Aperture& aperture);

// Gamma = T1 - T2
Complex overlap(const Model& model, const Vector2& k, const Vector2& q, const Aperture& aperture);

std::unique_ptr<SampleKernels> make_sample_kernels(Context& context, const Samples& samples);
std::unique_ptr<InstrumentKernels> make_instrument_kernels(Context& context, const Samples& samples,
                                                           Absorption absorption);
std::unique_ptr<OverlapKernels> make_overlap_kernels(const Pixels& pixels, const Model& model);

}  // namespace assay::ssb::reference
