#include "ptycho/estimate.h"

#include <algorithm>

#include "core/numbers.h"

namespace assay::ptycho {

Index Estimate::filled_slices() const {
  return std::ranges::count_if(specimen.shares, [](double share) { return share > 0; });
}

double Estimate::middle_slice() const {
  double middle = 0;
  for (Index slice = 0; slice < specimen.slices(); ++slice)
    middle += specimen.shares[slice] * static_cast<double>(slice);
  return middle;
}

Eigen::Matrix2d affine_basis(int number) {
  constexpr std::array<std::array<double, 4>, 4> kColumns{
      {{0, 1, -1, 0}, {1, 0, 0, 1}, {1, 0, 0, -1}, {0, 1, 1, 0}}};
  return Eigen::Matrix2d(kColumns.at(number).data());
}

Eigen::Matrix2d Estimate::affine() const {
  Eigen::Matrix2d map = Eigen::Matrix2d::Identity();
  for (int i = 0; i < 4; ++i) map += numbers.at(kAffine + i) * affine_basis(i);
  return map;
}

double Estimate::probe_width() const {
  constexpr int kSpokes = 24;
  constexpr double kStep =
      0.3;  // the rim's own slope would overstate high orders, which hold little light
  constexpr double kDiffraction = 2;
  const stem::Coefficients coefficients(numbers.data());
  double steepest = 0;
  for (int spoke = 0; spoke < kSpokes; ++spoke) {
    const stem::Vector2 u(std::cos(2 * kPi * spoke / kSpokes), std::sin(2 * kPi * spoke / kSpokes));
    const double rise =
        coefficients.dot(stem::wavefront_basis(u) - stem::wavefront_basis((1 - kStep) * u));
    steepest = std::max(steepest, std::abs(rise) / (kStep * (1 - kStep / 2)));
  }
  return (steepest + numbers[kThickness]) / kPi + kDiffraction;
}

Estimate estimate_from(const stem::Model& model) {
  Estimate estimate;
  estimate.rotation = model.rotation;
  estimate.transposed = model.transposed;
  Numbers& numbers = estimate.numbers;
  std::ranges::copy(model.coefficients, numbers.begin());
  numbers[kThickness] = std::abs(model.depth);
  std::ranges::copy(model.tilt, &numbers[kTilt]);
  const Eigen::Matrix2d excess =
      (1 + model.scale) * Eigen::Matrix2d{{1 + model.shear[0], 0}, {model.shear[1], 1}} -
      Eigen::Matrix2d::Identity();
  for (int i = 0; i < 4; ++i)
    numbers.at(kAffine + i) = excess.cwiseProduct(affine_basis(i)).sum() / 2;
  numbers[kBlur] = model.blur > 0 ? std::exp(-0.5 / model.blur) : 0;
  return estimate;
}

std::pair<Eigen::VectorXd, Eigen::VectorXd> blur_taps(double ratio) {
  constexpr double kFaintestTap = 1e-3;
  constexpr int kWidestBlur = 6;
  int reach = 1;
  while (reach < kWidestBlur && std::pow(ratio, square(reach + 1)) > kFaintestTap) ++reach;
  Eigen::VectorXd taps(2 * reach + 1);
  Eigen::VectorXd slopes(taps.size());
  for (int i = -reach; i <= reach; ++i) {
    taps[reach + i] = std::pow(ratio, i * i);
    slopes[reach + i] = i == 0 ? 0 : i * i * std::pow(ratio, i * i - 1);
  }
  const double sum = taps.sum();
  return {taps / sum, (slopes - taps * slopes.sum() / sum) / sum};
}

}  // namespace assay::ptycho
