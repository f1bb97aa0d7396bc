#include "ssb/fit/refine.h"

#include <Eigen/Cholesky>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/numbers.h"
#include "ssb/fit/minimize.h"
#include "ssb/reference/overlap.h"

namespace assay::ssb {
namespace {

using Curvature = Refiner::Covariance;

constexpr std::size_t kCurvatureSamples = 24;
constexpr int kLensGrid = 6;
constexpr double kRidge = 1e-5;

// How a sideband responds to each parameter, at points across the lens that it covers: first its
// phase, then its amplitude. What the sample's free factor would absorb is taken out.
Eigen::MatrixXd sensitivities(const Model& model, const Vector2& q) {
  const double half = std::min(q.norm() / 2, 0.99);
  const Vector2 along = q.normalized();
  const auto shear = [&](const Vector2& k) -> Coefficients {
    return wavefront_basis(k - q) - wavefront_basis(k);
  };
  Eigen::MatrixXd phase = Eigen::MatrixXd::Zero(kParameters, kLensGrid * kLensGrid);
  Eigen::MatrixXd amplitude = phase;
  Eigen::VectorXd envelope = Eigen::VectorXd::Zero(phase.cols());
  for (int cell = 0; cell < kLensGrid * kLensGrid; ++cell) {
    const Vector2 unit =
        (2 * point(cell / kLensGrid, cell % kLensGrid).array() + 1) / kLensGrid - 1;
    const Vector2 offset(unit[0] * (1 - half), unit[1] * std::sqrt(1 - square(half)));
    if (std::hypot(std::abs(offset[0]) + half, offset[1]) > 1) continue;
    const Vector2 k = q / 2 + offset[0] * along + offset[1] * Vector2(-along[1], along[0]);
    constexpr double kTurn = 1e-5;
    const Coefficients here = shear(k);
    const Vector2 motion(-k[1], k[0]);
    const reference::Envelope weakening(model, k, q, 1);
    envelope[cell] = weakening.value();
    phase.col(cell).head<kCoefficients>() = here;
    phase(kRotation, cell) = (shear(k + kTurn * motion) - here).dot(model.coefficients) / kTurn;
    phase.col(cell) *= envelope[cell];
    amplitude.col(cell) = weakening.gradient();
  }
  const double length = envelope.norm();
  const auto across = [&](const Eigen::MatrixXd& rates) -> Eigen::MatrixXd {
    const Eigen::VectorXd share = rates * envelope / square(length);
    return (rates - share * envelope.transpose()) / length;
  };
  if (amplitude.isZero(0)) return across(phase);
  Eigen::MatrixXd both(kParameters, 2 * phase.cols());
  both << across(phase), across(amplitude);
  return both;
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
    const Eigen::MatrixXd rates = sensitivities(model, q);
    curvature.noalias() += 2 * weight * rates * rates.transpose();
    // Turning the detector also moves the sidebands' edges.
    curvature(kRotation, kRotation) +=
        weight * q.squaredNorm() / (2 * samples.pixels.aperture.width);
  }
  return curvature;
}

}  // namespace

Refiner::Refiner(const Backend& backend, Samples samples, const Constraints& constraints)
    : samples_(std::move(samples)),
      constraints_(constraints),
      kernels_(backend.prepare(samples_)) {}

Eigen::MatrixXd Refiner::whitening_at(const FreeNumbers::Point& point,
                                      const Agreement& agreement) const {
  Eigen::MatrixXd curvature = point.jacobian.transpose() *
                              estimate_curvature(samples_, point.model, agreement) * point.jacobian;
  curvature.diagonal().array() += kRidge * (curvature.diagonal().array() + 1e-3);
  return curvature.llt().matrixU().solve(
      Eigen::MatrixXd::Identity(curvature.rows(), curvature.cols()));
}

std::optional<Refiner::Covariance> Refiner::covariance(const Model& model, int order,
                                                       double noise_floor) const {
  const FreeNumbers free(constraints_, model, order);
  const Eigen::VectorXd& origin = free.origin();
  const FreeNumbers::Point peak = free.at(origin);
  const Agreement at_peak = kernels_->agreement(peak.model);
  const double signal = at_peak.total - noise_floor * static_cast<double>(samples_.list.size());
  if (origin.size() == 0 || !(signal > 0)) return std::nullopt;

  constexpr double kStep = 0.02;
  const Eigen::MatrixXd whitening = whitening_at(peak, at_peak);
  const Eigen::VectorXd slope = peak.jacobian.transpose() * at_peak.gradient;
  Eigen::MatrixXd hessian(origin.size(), origin.size());
  std::vector<FreeNumbers::Point> moved;
  std::vector<Model> models;
  for (Index i = 0; i < origin.size(); ++i) {
    moved.push_back(free.at(origin + kStep * whitening.col(i)));
    models.push_back(moved.back().model);
  }
  const std::vector<Agreement> nearby = kernels_->agreements(models);
  for (Index i = 0; i < origin.size(); ++i) {
    const Eigen::VectorXd there = moved[i].jacobian.transpose() * nearby[i].gradient;
    hessian.col(i) = whitening.transpose() * (slope - there) / kStep;
  }
  const Eigen::LLT<Eigen::MatrixXd> factor(Eigen::MatrixXd((hessian + hessian.transpose()) / 2));
  if (factor.info() != Eigen::Success) return std::nullopt;

  // The noise is what the model leaves, in the samples that count. Each sample's own factor is
  // fitted too, which widens the errors where samples are weak.
  double noise = 0;
  for (std::size_t i = 0; i < samples_.list.size(); ++i) {
    const Eigen::VectorXcd& values = *samples_.list[i].values;
    noise += at_peak.by_sample[i] * (values.squaredNorm() - at_peak.by_sample[i]) /
             static_cast<double>(values.size() - 1);
  }
  const Eigen::MatrixXd steps = peak.jacobian * whitening;
  const Eigen::MatrixXd solved = factor.solve(Eigen::MatrixXd(steps.transpose()));
  return Covariance(std::max(noise, 0.0) / signal * steps * solved);
}

Solution Refiner::refine(const Model& start, int order, double tolerance) const {
  const FreeNumbers free(constraints_, start, order);
  const Eigen::VectorXd& origin = free.origin();
  const FreeNumbers::Point first = free.at(origin);
  const Agreement initial = kernels_->agreement(first.model);
  Solution best{first.model, initial.total};
  if (origin.size() == 0 || !(initial.total > 0)) return best;

  const Eigen::MatrixXd whitening = whitening_at(first, initial);

  const auto score = [&](const FreeNumbers::Point& point, const Agreement& agreement) {
    if (agreement.total > best.agreement) best = {point.model, agreement.total};
    const Eigen::VectorXd by_parameter = point.jacobian.transpose() * agreement.gradient;
    return Evaluation{-agreement.total / initial.total,
                      whitening.transpose() * by_parameter / -initial.total};
  };
  minimize(
      [&](const Eigen::VectorXd& step) {
        const auto point = free.at(origin + whitening * step);
        return score(point, kernels_->agreement(point.model));
      },
      score(first, initial), tolerance);
  return best;
}

Solution Refiner::climb(const Solution& first_order, int order) const {
  if (order == 1) return first_order;
  const Solution third = refine(first_order.model, std::min(order, 3));
  return order > 3 ? refine(third.model, order) : third;
}

}  // namespace assay::ssb
