#include "ptycho/estimate.h"

#include <algorithm>

#include "core/numbers.h"
#include "ptycho/knob.h"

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

double Estimate::probe_width() const {
  constexpr int kSpokes = 24;
  constexpr double kStep = 1e-3;
  const double kDiffraction = knob("MARGIN", 2);
  const stem::Coefficients coefficients(numbers.data());
  double steepest = 0;
  for (int spoke = 0; spoke < kSpokes; ++spoke) {
    const stem::Vector2 u(std::cos(2 * kPi * spoke / kSpokes), std::sin(2 * kPi * spoke / kSpokes));
    const double rise =
        coefficients.dot(stem::wavefront_basis(u) - stem::wavefront_basis((1 - kStep) * u));
    steepest = std::max(steepest, std::abs(rise) / kStep);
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
  const double scale = 1 + model.scale;
  std::ranges::copy(
      std::array{scale * (1 + model.shear[0]) - 1, 0.0, scale * model.shear[1], model.scale},
      &numbers[kAffine]);
  numbers[kBlur] = model.blur > 0 ? std::exp(-0.5 / model.blur) : 0;
  return estimate;
}

double blur_width(double ratio) { return ratio > 0 ? std::sqrt(-0.5 / std::log(ratio)) : 0; }

}  // namespace assay::ptycho
