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
inline constexpr int kTilt = kDepth + 1;  // two entries
inline constexpr int kParameters = kTilt + 2;
using Gradient = Eigen::Vector<double, kParameters>;

struct Model {
  Coefficients coefficients = Coefficients::Zero();
  double rotation = 0;  // radians
  bool transposed = false;
  double depth = 0;                // the spread of the defocus coefficient through the specimen
  Vector2 tilt = Vector2::Zero();  // in semiangles

  // The sideband of P(k - sign q) is weakened by sinc of this.
  [[nodiscard]] double depth_phase(const Vector2& k, const Vector2& q, double sign) const {
    return depth * (q.dot(k - tilt) - sign * q.squaredNorm() / 2);
  }

  [[nodiscard]] Model thin() const;

  [[nodiscard]] Eigen::Matrix2d detector_to_scan() const;

  // The same optics in axes where every vector is turned by `angle`.
  [[nodiscard]] Model turned(double angle) const;

  // The model 180 degrees away, which fits as well and negates the image.
  [[nodiscard]] Model other_branch() const;
};

// Each coefficient's contribution to chi(u).
Coefficients wavefront_basis(const Vector2& u);

// The rms of a wavefront over the aperture, less the best plane.
double wavefront_rms(const Coefficients& coefficients);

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

  [[nodiscard]] Model to_model(const Optics& optics) const;
  [[nodiscard]] Optics to_optics(const Model& model) const;

 private:
  double wavelength_;
  double semiangle_;
};

}  // namespace assay::stem
