#include "simulate/detector.h"

#include <Eigen/Core>

#include <algorithm>
#include <cmath>

namespace assay::simulate {
namespace {

Image<float> blur_rows_and_transpose(const Image<float>& from, const Eigen::ArrayXd& weights) {
  const auto [rows, columns] = from.shape;
  Image<float> to({columns, rows});
  for (Index row = 0; row < rows; ++row) {
    for (Index column = 0; column < columns; ++column) {
      const Index first = column - weights.size() / 2;
      double sum = 0;
      for (Index i = 0; i < weights.size(); ++i)
        sum += weights[i] * from(row, std::clamp<Index>(first + i, 0, columns - 1));
      to(column, row) = static_cast<float>(sum);
    }
  }
  return to;
}

}  // namespace

void blur_pattern(Image<float>& pattern, double rms_px) {
  const Index reach = std::lround(4 * rms_px);
  if (reach == 0) return;
  const double last = static_cast<double>(reach) / rms_px;
  Eigen::ArrayXd weights =
      (-Eigen::ArrayXd::LinSpaced(2 * reach + 1, -last, last).square() / 2).exp();
  weights /= weights.sum();
  pattern = blur_rows_and_transpose(blur_rows_and_transpose(pattern, weights), weights);
}

}  // namespace assay::simulate
