#include "ptycho/reshape.h"

#include <Eigen/Eigenvalues>
#include <Eigen/Geometry>

#include "core/numbers.h"
#include "ptycho/resample.h"

namespace assay::ptycho {
namespace {

Eigen::Map<Eigen::VectorXcd> as_vector(std::vector<Complex>& mode) {
  return {mode.data(), std::ssize(mode)};
}

}  // namespace

std::pair<Shape, Pair> specimen_for(const Setup& setup, const Estimate& estimate,
                                    const Area& area) {
  constexpr double kRoomToMove = 0.04;  // of the area, and then some pixels
  constexpr double kSparePixels = 8;
  const Model model(setup, estimate);
  Eigen::AlignedBox2d box;
  for (const Index frame : area.frames)
    box.extend(model.to_pixels() * model.position(estimate, frame));
  const double margin =
      static_cast<double>(estimate.side) / 2 + kSparePixels + kRoomToMove * box.sizes().maxCoeff();
  const Eigen::Array2d origin = (margin - box.min().array()).ceil();
  const Eigen::Array2d end = (origin + box.max().array() + margin).min(1e9);
  Shape shape{std::lround(end[0]), round_up(std::lround(end[1]), kRowUnit)};
  // Rows whose length is a power of two would fall into few of a cache's sets.
  if (shape.columns % (2 * kRowUnit) == 0) shape.columns += kRowUnit;
  return {shape, {origin[0], origin[1]}};
}

void regrid(Context& context, const Setup& setup, const Area& area, Index side, Index oversampling,
            double stretch, Estimate& estimate) {
  const double ratio = static_cast<double>(estimate.side * oversampling) /
                       static_cast<double>(side * estimate.oversampling) / stretch;
  const Vector2 earlier(estimate.origin.data());
  if (oversampling != estimate.oversampling) estimate.modes.clear();
  estimate.side = side;
  estimate.oversampling = oversampling;
  Shape shape;
  std::tie(shape, estimate.origin) = specimen_for(setup, estimate, area);
  const auto move = [&](Image<float>& image) {
    image = resample(context, image, shape, ratio * Eigen::Matrix2d::Identity(),
                     earlier - ratio * Vector2(estimate.origin.data()));
  };
  move(estimate.specimen.phase);
  move(estimate.specimen.log_amplitude);
  for (Image<float>& layer : estimate.specimen.layers) move(layer);
}

void rescale(double stretch, const Freedom& free, Estimate& estimate) {
  for (int i = 0; i < kBlur; ++i) {
    if (free.at(i) && (i <= kThickness || i >= kAffine)) estimate.numbers.at(i) *= stretch;
  }
  estimate.numbers[kAffine + 1] += stretch - 1;
}

void reslice(Index slices, Estimate& estimate) {
  estimate.specimen.shares.assign(slices, 1 / static_cast<double>(slices));
  estimate.specimen.layers.clear();
}

void add_layers(Index before, Index after, Estimate& estimate) {
  auto& [phase, log_amplitude, shares, layers] = estimate.specimen;
  const Image<float> empty(phase.shape);
  layers.resize(shares.size(), empty);
  shares.insert(shares.begin(), before, 0);
  shares.insert(shares.end(), after, 0);
  layers.insert(layers.begin(), before, empty);
  layers.insert(layers.end(), after, empty);
}

std::vector<double> depth_profile(const Specimen& specimen) {
  const auto [rows, columns] = specimen.phase.shape;
  const Index count = (rows - 1) * columns;
  const auto steps = [&, columns = columns](const Image<float>& image) {
    const float* values = image.values.data();
    return (Eigen::VectorXf::Map(values + columns, count) +
            Eigen::VectorXf::Map(values + 1, count) - 2 * Eigen::VectorXf::Map(values, count))
        .cast<double>();
  };
  const Eigen::VectorXd detail = steps(specimen.phase);
  std::vector<double> profile = specimen.shares;
  for (std::size_t slice = 0; slice < specimen.layers.size(); ++slice)
    profile[slice] +=
        steps(specimen.layers[slice]).dot(detail) / std::max(detail.squaredNorm(), 1e-300);
  return profile;
}

void add_modes(const Pupil& pupil, Index count, Estimate& estimate) {
  constexpr double kNewPower = 0.01;
  std::vector<std::vector<Complex>>& modes = estimate.modes;
  if (modes.empty()) modes.emplace_back(pupil.aperture.begin(), pupil.aperture.end());
  while (std::ssize(modes) < count) {
    // The wavefront's basis lacks the two tilts, which come first.
    const Index number = std::ssize(modes) - 1;
    const Eigen::VectorXd factor = number < 2 ? Eigen::VectorXd(pupil.angles.row(number))
                                              : Eigen::VectorXd(pupil.basis.row(number - 2));
    Eigen::VectorXcd mode = as_vector(modes[0]).cwiseProduct(factor);
    for (std::vector<Complex>& other : modes)
      mode -= as_vector(other) * as_vector(other).dot(mode) /
              std::max(as_vector(other).squaredNorm(), 1e-30);
    mode *= std::sqrt(kNewPower) * as_vector(modes[0]).norm() / mode.norm();
    as_vector(modes[0]) *= std::sqrt(1 - kNewPower);
    modes.emplace_back(mode.begin(), mode.end());
  }
}

void sort_modes(Estimate& estimate) {
  const Index count = std::ssize(estimate.modes);
  if (count < 2) return;
  Eigen::MatrixXcd modes(estimate.modes[0].size(), count);
  for (Index mode = 0; mode < count; ++mode) modes.col(mode) = as_vector(estimate.modes[mode]);
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXcd> gram(modes.adjoint().lazyProduct(modes));
  for (Index mode = 0; mode < count; ++mode)
    as_vector(estimate.modes[mode]) = modes.lazyProduct(gram.eigenvectors().col(count - 1 - mode));
}

}  // namespace assay::ptycho
