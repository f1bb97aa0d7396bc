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

// The probe's derivatives with respect to each coefficient, and then to turning the detector, which
// moves u along `motion`.
Eigen::Vector<Complex, kCoefficients + 1> probe_derivatives(const Model& model, const Vector2& u,
                                                            const Aperture& aperture,
                                                            const Vector2& motion);

// What weakens the sideband of P(k - sign q), and its gradient.
class Envelope {
 public:
  Envelope(const Model& model, Vector2 k, Vector2 q, double sign)
      : model_(model), k_(std::move(k)), q_(std::move(q)), sign_(sign) {}

  [[nodiscard]] double value() const;
  [[nodiscard]] Gradient gradient() const;

 private:
  const Model& model_;
  Vector2 k_;
  Vector2 q_;
  double sign_;
};

// P(k - sign q) conj P(k) times its envelope, and the gradient of that.
Complex sideband(const Model& model, const Vector2& k, const Vector2& q, double sign,
                 const Aperture& aperture);
using ComplexGradient = Eigen::Vector<Complex, kParameters>;
ComplexGradient sideband_gradient(const Model& model, const Vector2& k, const Vector2& q,
                                  double sign, const Aperture& aperture);

// T1, the sideband of sign 1, and T2, the conjugate of the other.
Eigen::Vector2cd sidebands(const Model& model, const Vector2& k, const Vector2& q,
                           const Aperture& aperture);

// Gamma = T1 - T2
Complex overlap(const Model& model, const Vector2& k, const Vector2& q, const Aperture& aperture);

std::unique_ptr<SampleKernels> make_sample_kernels(Context& context, const Samples& samples);
std::unique_ptr<OverlapKernels> make_overlap_kernels(const Pixels& pixels, const Model& model);

}  // namespace assay::ssb::reference
