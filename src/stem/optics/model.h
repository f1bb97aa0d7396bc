#pragma once

#include <Eigen/Core>

#include <array>

#include "assay/stem/optics.h"
#include "assay/stem/scan.h"

// The optics in the engine's own units: frequencies in aperture radii, and aberrations in radians
// at the aperture's edge.
namespace assay::stem {

using Vector2 = Eigen::Vector2d;

inline constexpr int kCoefficients = 25;
inline constexpr int kHighestOrder = 5;

// With w = u_r + i u_c, term (n, m) adds |w|^(n+1-m) (a Re w^m + b Im w^m) to chi(u). `a` is at
// `index`, and for m > 0 `b` follows it; so do the magnitude and azimuth in Aberrations.
struct Term {
  int order;
  int symmetry;
  int index;
};

inline constexpr std::array<Term, 14> kTerms{{{1, 0, 0},
                                              {1, 2, 1},
                                              {2, 1, 3},
                                              {2, 3, 5},
                                              {3, 0, 7},
                                              {3, 2, 8},
                                              {3, 4, 10},
                                              {4, 1, 12},
                                              {4, 3, 14},
                                              {4, 5, 16},
                                              {5, 0, 18},
                                              {5, 2, 19},
                                              {5, 4, 21},
                                              {5, 6, 23}}};

using Coefficients = Eigen::Vector<double, kCoefficients>;

// A gradient is with respect to the coefficients, and then these.
inline constexpr int kRotation = kCoefficients;
inline constexpr int kDepth = kRotation + 1;
inline constexpr int kTilt = kDepth + 1;   // two entries
inline constexpr int kSpread = kTilt + 2;  // the search's kernels know nothing from here on

inline constexpr int kRim = kSpread + 1;
inline constexpr int kScale = kRim + 1;
inline constexpr int kShear = kScale + 1;  // two entries
inline constexpr int kParameters = kShear + 2;
using Gradient = Eigen::Vector<double, kParameters>;

inline constexpr double kLeastStrain = -0.5;
inline constexpr double kMostStrain = 1;

struct Model {
  Coefficients coefficients = Coefficients::Zero();
  double rotation = 0;  // radians
  bool transposed = false;
  double depth = 0;                // the spread of the defocus coefficient through the specimen
  Vector2 tilt = Vector2::Zero();  // in semiangles
  double spread = 0;  // the variance that the beam's energies give the defocus coefficient

  // The sidebands' edges lie this share further out than the disk's. Simulations that sample the
  // detector at points have a sixth of a pixel, which must not pass for an error of scale.
  double rim = 0;
  double scale = 0;  // this and the rest are as in Optics
  Vector2 shear = Vector2::Zero();
  // The members from here on are measured apart, and are in no gradient.
  double blur = 0;  // the detector's, as a variance in pixels
  double amplitude_contrast = 0;
  Vector2 defocus_slope = Vector2::Zero();  // over one period of the aperture's radius

  // A change of the defocus coefficient turns the sideband of P(k - sign q) by twice this much.
  static double lever(const Vector2& k, const Vector2& q, double sign) {
    return q.dot(k) - sign * q.squaredNorm() / 2;
  }

  // From a frequency by the calibration to the true one.
  [[nodiscard]] Eigen::Matrix2d strain() const;

  // Turns a gradient by the entries of that matrix into one by the scale and the shear.
  [[nodiscard]] Eigen::Vector3d through_strain(const Eigen::Matrix2d& by_entry) const;

  // Whether the scale and the shear are within their limits.
  [[nodiscard]] bool is_plausible() const;

  [[nodiscard]] Model thin() const;

  // With a coherent beam and a perfect detector, and a specimen that changes only the phase.
  [[nodiscard]] Model ideal() const;

  [[nodiscard]] Eigen::Matrix2d detector_to_scan() const;

  // The same probe and depth in axes where every vector is turned by `angle`.
  [[nodiscard]] Model turned(double angle) const;

  // The model 180 degrees away, which fits as well and negates the image.
  [[nodiscard]] Model other_branch() const;
};

// Each coefficient's contribution to chi(u).
Coefficients wavefront_basis(const Vector2& u);

// The rms of a wavefront over the aperture, less the best plane.
double wavefront_rms(const Coefficients& coefficients);

// The matrix whose quadratic form is the square of that.
using Gram = Eigen::Matrix<double, kCoefficients, kCoefficients>;
const Gram& wavefront_gram();

inline Eigen::Matrix2d scan_matrix(const Calibration& calibration) {
  return Eigen::Matrix2d(calibration.scan_matrix_A.data()).transpose();
}

// Converts between the public units and the engine's.
class Units {
 public:
  Units(double voltage_kV, double semiangle_mrad);

  [[nodiscard]] double radians_per_nm(int order) const;
  [[nodiscard]] double semiangle_mrad() const { return 1000 * semiangle_; }
  [[nodiscard]] double aperture_radius() const { return semiangle_ / wavelength_; }  // 1/angstrom
  [[nodiscard]] double radians_per_slope() const {
    return radians_per_nm(1) / (10 * aperture_radius());
  }

  [[nodiscard]] Model to_model(const Optics& optics) const;
  [[nodiscard]] Optics to_optics(const Model& model) const;

 private:
  double wavelength_;
  double semiangle_;
};

}  // namespace assay::stem
