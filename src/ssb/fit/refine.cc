#include "ssb/fit/refine.h"

#include <Eigen/Cholesky>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/numbers.h"
#include "ssb/fit/minimize.h"

namespace assay::ssb {
namespace {

using Curvature = Eigen::Matrix<double, kCoefficients + 1, kCoefficients + 1>;

constexpr std::size_t kCurvatureSamples = 24;
constexpr int kLensGrid = 6;
constexpr double kRidge = 1e-5;

// How a sideband's phase responds to each parameter, at points across the lens that it covers,
// less the mean, which the sample's free factor absorbs.
Eigen::MatrixXd phase_sensitivities(const Model& model, const Vector2& q) {
  const double half = std::min(q.norm() / 2, 0.99);
  const Vector2 along = q.normalized();
  const auto shear = [&](const Vector2& k) -> Coefficients {
    return wavefront_basis(k - q) - wavefront_basis(k);
  };
  Eigen::MatrixXd rates(kCoefficients + 1, kLensGrid * kLensGrid);
  Index count = 0;
  for (int cell = 0; cell < kLensGrid * kLensGrid; ++cell) {
    const Vector2 unit =
        (2 * point(cell / kLensGrid, cell % kLensGrid).array() + 1) / kLensGrid - 1;
    const Vector2 offset(unit[0] * (1 - half), unit[1] * std::sqrt(1 - square(half)));
    if (std::hypot(std::abs(offset[0]) + half, offset[1]) > 1) continue;
    const Vector2 k = q / 2 + offset[0] * along + offset[1] * Vector2(-along[1], along[0]);
    constexpr double kTurn = 1e-5;
    const Coefficients here = shear(k);
    rates.col(count++) << here,
        (shear(k + kTurn * Vector2(-k[1], k[0])) - here).dot(model.coefficients) / kTurn;
  }
  return (rates.leftCols(count).colwise() - rates.leftCols(count).rowwise().mean()) /
         std::sqrt(count);
}

// Roughly the Hessian of -S / S(model). The coefficients are so far from orthogonal that without
// it L-BFGS takes many times the steps.
Curvature estimate_curvature(const Samples& samples, const Model& model,
                             const Agreement& agreement) {
  Curvature curvature = Curvature::Zero();
  // Picks samples in proportion to their agreement.
  const double pitch = agreement.total / kCurvatureSamples;
  double passed = pitch / 2;
  for (std::size_t i = 0; i < samples.list.size(); ++i) {
    const double before = std::exchange(passed, passed + agreement.by_sample[i]);
    const double weight =
        (std::floor(passed / pitch) - std::floor(before / pitch)) / kCurvatureSamples;
    if (weight == 0) continue;
    const Vector2& q = samples.list[i].frequency;
    const Eigen::MatrixXd rates = phase_sensitivities(model, q);
    curvature.noalias() += 2 * weight * rates * rates.transpose();
    // Turning the detector also moves the sidebands' edges.
    curvature(kCoefficients, kCoefficients) +=
        weight * q.squaredNorm() / (2 * samples.pixels.width);
  }
  return curvature;
}

}  // namespace

Refiner::Refiner(const Backend& backend, Samples samples, const Constraints& constraints)
    : samples_(std::move(samples)),
      constraints_(constraints),
      kernels_(backend.prepare(samples_)) {}

Solution Refiner::refine(const Model& start, int order, double tolerance) const {
  const Eigen::VectorXd origin = constraints_.parameters(start, order);
  const Constraints::Point first = constraints_.apply(origin, start.transposed, order);
  const Agreement initial = kernels_->agreement(first.model);
  Solution best{first.model, initial.total};
  if (origin.size() == 0 || !(initial.total > 0)) return best;

  Eigen::MatrixXd curvature = first.jacobian.transpose() *
                              estimate_curvature(samples_, first.model, initial) * first.jacobian;
  curvature.diagonal().array() += kRidge * (curvature.diagonal().array() + 1e-3);
  const Eigen::MatrixXd whitening =
      curvature.llt().matrixU().solve(Eigen::MatrixXd::Identity(origin.size(), origin.size()));

  const auto score = [&](const Constraints::Point& point, const Agreement& agreement) {
    if (agreement.total > best.agreement) best = {point.model, agreement.total};
    const Eigen::VectorXd by_parameter = point.jacobian.transpose() * agreement.gradient;
    return Evaluation{-agreement.total / initial.total,
                      whitening.transpose() * by_parameter / -initial.total};
  };
  minimize(
      [&](const Eigen::VectorXd& step) {
        const auto point = constraints_.apply(origin + whitening * step, start.transposed, order);
        return score(point, kernels_->agreement(point.model));
      },
      score(first, initial), tolerance);
  return best;
}

}  // namespace assay::ssb
