#include "ssb/fit/curvature.h"

#include <Eigen/Cholesky>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/numbers.h"
#include "ssb/reference/overlap.h"

namespace assay::ssb {
namespace {

constexpr double kRoughSamples = 24;
constexpr double kExactSamples = 32;
constexpr int kLensGrid = 6;
constexpr double kRidge = 1e-5;

// How a sideband responds to each parameter, at points across the lens that it covers: first its
// phase, then its amplitude. What the sample's free factor would absorb is taken out.
Eigen::MatrixXd sensitivities(const Model& model, const Vector2& nominal) {
  const Vector2 q = model.strain() * nominal;
  const double half = std::min(q.norm() / 2, 0.99);
  const Vector2 along = q.normalized();
  constexpr int kCells = kLensGrid * kLensGrid;
  Eigen::MatrixXd rates = Eigen::MatrixXd::Zero(kParameters, Index{2} * kCells);
  Eigen::VectorXd envelope = Eigen::VectorXd::Zero(kCells);
  for (int cell = 0; cell < kCells; ++cell) {
    const Vector2 unit =
        (2 * point(cell / kLensGrid, cell % kLensGrid).array() + 1) / kLensGrid - 1;
    const Vector2 offset(unit[0] * (1 - half), unit[1] * std::sqrt(1 - square(half)));
    if (std::hypot(std::abs(offset[0]) + half, offset[1]) > 1) continue;
    const Vector2 k = q / 2 + offset[0] * along + offset[1] * Vector2(-along[1], along[0]);
    const reference::Wavefront shifted(model.coefficients, k - q);
    const reference::Wavefront direct(model.coefficients, k);
    const reference::Envelope weakening(model, k, q, 1);
    auto phase = rates.col(cell);
    phase.head<kCoefficients>() = shifted.basis - direct.basis;
    phase[kRotation] = (shifted.slope - direct.slope).dot(Vector2(-k[1], k[0]));
    phase.tail<3>() = model.through_strain(-shifted.slope * nominal.transpose());
    phase *= envelope[cell] = weakening.value;
    rates.col(kCells + cell) = weakening.gradient;
  }
  const double length = std::max(envelope.norm(), 1e-9);
  for (const int first : {0, kCells}) {
    auto part = rates.middleCols(first, kCells);
    const Eigen::VectorXd share = part * envelope / square(length);
    part -= share * envelope.transpose();
  }
  return rates / length;
}

// What comes of moving a sideband's edges.
void add_edges(const Vector2& q, double width, double weight, Curvature& curvature) {
  const double lens = std::max(0.1, 1 - q.norm() / 2);
  const double by_shift = weight * q.squaredNorm() / (2 * width);
  curvature(kRotation, kRotation) += by_shift;
  curvature.diagonal().tail<3>().array() += by_shift / lens * Eigen::Array3d(1, 0.5, 0.4);
  curvature(kRim, kRim) += weight / (width * lens);
}

// Picks about `count` of the samples, in proportion to `sizes`. It gives each one's number of picks
// over the number to be expected.
std::vector<double> pick_evenly(const std::vector<double>& sizes, double count) {
  double total = 0;
  for (const double size : sizes) total += size;
  std::vector<double> weights;
  double passed = 0.5;
  for (const double size : sizes) {
    const double chance =
        std::ssize(sizes) <= std::lround(count) ? 1 : std::min(1.0, count * size / total);
    const double before = std::exchange(passed, passed + chance);
    weights.push_back(std::floor(passed) > std::floor(before) && size > 0 ? 1 / chance : 0);
  }
  return weights;
}

}  // namespace

Curvature estimate_curvature(const Samples& samples, const Model& model,
                             const Agreement& agreement) {
  Curvature curvature = Curvature::Zero();
  const std::vector<double> picks = pick_evenly(agreement.by_sample, kRoughSamples);
  for (std::size_t i = 0; i < picks.size(); ++i) {
    if (picks[i] == 0) continue;
    const double weight = picks[i] * agreement.by_sample[i];
    const Vector2& q = samples.list[i].frequency;
    const Eigen::MatrixXd rates = sensitivities(model, q);
    curvature.noalias() += 2 * weight * rates * rates.transpose();
    add_edges(q, samples.pixels.aperture.width, weight, curvature);
  }
  return curvature;
}

Curvature measure_curvature(const Backend& backend, const Samples& samples, Absorption absorption,
                            const Model& model, const Agreement& agreement, const Scope& scope) {
  // Weak samples lie further out, and so say more of the higher orders than their power suggests.
  std::vector<double> sizes;
  for (const double power : agreement.by_sample) sizes.push_back(std::sqrt(power));
  const std::vector<double> picks = pick_evenly(sizes, kExactSamples);
  Samples few = samples.emptied();
  std::vector<double> weights;
  for (std::size_t i = 0; i < picks.size(); ++i) {
    if (picks[i] == 0) continue;
    few.list.push_back(samples.list[i]);
    weights.push_back(picks[i]);
  }
  const Eigen::MatrixXcd fitted = backend.prepare_instrument(few, absorption)->fitted(model);
  for (Index i = 0; i < fitted.cols(); ++i)
    few.list[i].values = std::make_shared<Eigen::VectorXcd>(std::sqrt(weights[i]) * fitted.col(i));

  std::vector<Index> moved;
  for (const Parameter& row : parameters()) {
    for (int i = 0; scope.has(row.group) && i < row.size(); ++i) moved.push_back(row.index + i);
  }
  const Eigen::MatrixXd rough = estimate_curvature(samples, model, agreement)(moved, moved);
  constexpr double kStep = 0.02;
  const Eigen::MatrixXd steps = kStep * whitening_of(rough, agreement.total);
  std::vector<Model> models(moved.size() + 1, model);
  for (Index i = 0; i < steps.cols(); ++i) {
    Values values = values_of(model);
    for (Index j = 0; j < steps.rows(); ++j) values[moved[j]] += steps(j, i);
    models[i] = with_values(model, values);
  }
  const auto kernels = backend.prepare_instrument(few, absorption);
  const std::vector<Agreement> nearby = kernels->agreements(models);
  Eigen::MatrixXd changes(steps.rows(), steps.cols());
  for (Index i = 0; i < steps.cols(); ++i)
    changes.col(i) = Gradient(nearby.back().gradient - nearby[i].gradient)(moved);

  // Differences are off by a little, which must not leave any direction without curvature.
  constexpr double kLeastShare = 0.01;
  const Eigen::MatrixXd along_steps = steps.transpose() * changes;
  Eigen::MatrixXd even = (along_steps + along_steps.transpose()) / 2;
  double ridge = kLeastShare * square(kStep) * agreement.total;
  for (int round = 0; round < 12; ++round, ridge *= 2) {
    even.diagonal().array() += ridge;
    if (even.llt().info() == Eigen::Success) break;
  }
  const Eigen::MatrixXd back = steps.triangularView<Eigen::Upper>().solve(
      Eigen::MatrixXd::Identity(steps.rows(), steps.cols()));
  Curvature curvature = Curvature::Zero();
  curvature(moved, moved) = Eigen::MatrixXd(Eigen::MatrixXd(back.transpose() * even) * back);
  return curvature;
}

Eigen::MatrixXd whitening_of(Eigen::MatrixXd curvature, double total) {
  curvature /= total;
  curvature.diagonal().array() += kRidge * (curvature.diagonal().array() + 1e-3);
  const Eigen::MatrixXd upper = curvature.llt().matrixU();
  return upper.triangularView<Eigen::Upper>().solve(
      Eigen::MatrixXd::Identity(curvature.rows(), curvature.cols()));
}

}  // namespace assay::ssb
