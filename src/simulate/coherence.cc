#include "simulate/coherence.h"

#include <algorithm>
#include <cmath>

#include "core/numbers.h"
#include "core/reject.h"

namespace assay::simulate {
namespace {

constexpr double kNeglectedPower = 1e-3;
constexpr Index kMostModes = 500;
constexpr Index kMostWeights = Index{1} << 25;

// The mean, over the source and the defocus, of the phase factor between ray `other` and each ray.
Eigen::VectorXd coherence_with(Index other, const Microscope& microscope,
                               const Eigen::Matrix2Xd& angles) {
  const double per_length = kPi / microscope.wavelength;
  const Eigen::ArrayXd apart = (angles.colwise() - angles.col(other)).colwise().norm();
  const Eigen::ArrayXd steeper =
      angles.colwise().squaredNorm().array() - angles.col(other).squaredNorm();
  const Eigen::ArrayXd variance = (2 * per_length * microscope.source_rms * apart).square() +
                                  (per_length * microscope.focal_spread * steeper).square();
  return (-variance / 2).exp();
}

}  // namespace

// Cholesky's factorisation with pivoting, stopped early. It needs far fewer probes than a
// quadrature over the source and the defocus would.
Eigen::MatrixXf coherent_modes(const Microscope& microscope, const Eigen::Matrix2Xd& angles) {
  const Index rays = angles.cols();
  const Index most = std::clamp<Index>(kMostWeights / rays, 1, kMostModes);
  Eigen::MatrixXd modes(rays, 0);
  for (Eigen::VectorXd left = Eigen::VectorXd::Ones(rays); left.mean() > kNeglectedPower;) {
    if (modes.cols() == most) {
      reject("This source size and focal spread need over {} coherent probes, which is the limit.",
             most);
    }
    Index pivot = 0;
    const double largest = left.maxCoeff(&pivot);
    const Eigen::VectorXd mode =
        (coherence_with(pivot, microscope, angles) - modes * modes.row(pivot).transpose()) /
        std::sqrt(largest);
    modes.conservativeResize(Eigen::NoChange, modes.cols() + 1);
    modes.rightCols<1>() = mode;
    left -= mode.cwiseAbs2();
  }
  // Each ray keeps its whole intensity, so the disk stays flat.
  modes.rowwise().normalize();
  return modes.cast<float>();
}

}  // namespace assay::simulate
