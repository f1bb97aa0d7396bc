#include "msrm/survey/course.h"

#include "core/numbers.h"

namespace assay::msrm {

std::vector<double> Course::times() const {
  std::vector<double> all(values.rows());
  for (Index i = 0; i < values.rows(); ++i) all[i] = start + step * static_cast<double>(i);
  return all;
}

MatrixXd resample_linearly(std::span<const double> times, const MatrixXd& values,
                           std::span<const double> wanted) {
  const Index last = std::ssize(times) - 1;
  std::vector<Index> before;
  std::vector<double> shares;
  for (Index row = 0; const double time : wanted) {
    while (row < last && times[row + 1] <= time) ++row;
    before.push_back(row);
    shares.push_back(row < last ? std::max(time - times[row], 0.0) / (times[row + 1] - times[row])
                                : 0);
  }
  MatrixXd result(wanted.size(), values.cols());
  for (Index j = 0; j < values.cols(); ++j) {
    for (Index i = 0; i < result.rows(); ++i) {
      const double first = values(before[i], j);
      result(i, j) = first + shares[i] * (values(std::min(before[i] + 1, last), j) - first);
    }
  }
  return result;
}

double typical_step(std::span<const double> times) {
  const Index count = std::ssize(times) - 1;
  return count < 1 ? 0 : median(to_vector(view(times).tail(count) - view(times).head(count)));
}

}  // namespace assay::msrm
