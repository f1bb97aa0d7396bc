#include "msrm/regularized/band.h"

#include <algorithm>
#include <array>

#include "msrm/cpu/products.h"

namespace assay::msrm::regularized {
namespace {

constexpr Index kPanel = 12;

}  // namespace

// With room above and below each column, a stride one short of its length shows any square along
// the diagonal as a dense matrix.
Band::Band(Index size, Index width)
    : width_(std::min(width, size)),
      columns_(MatrixXd::Zero(cpu::kSpill + width_ + kPanel, size)) {}

double* Band::from_diagonal(Index column) { return &columns_(cpu::kSpill, column); }

Eigen::Map<const VectorXd> Band::below_diagonal(Index column) const {
  return {&columns_(cpu::kSpill + 1, column), std::min(width_, columns_.cols() - column) - 1};
}

VectorXd Band::multiply(const VectorXd& x) const {
  VectorXd product = columns_.row(cpu::kSpill).transpose().cwiseProduct(x);
  for (Index j = 0; j < x.size(); ++j) {
    const auto below = below_diagonal(j);
    product[j] += below.dot(x.segment(j + 1, below.size()));
    product.segment(j + 1, below.size()) += x[j] * below;
  }
  return product;
}

bool Band::factorize() {
  const Index size = columns_.cols();
  std::array<double, kPanel> pivots{};
  for (Index j = 0; j < size; j += kPanel) {
    const Index count = std::min(kPanel, size - j);
    const Index rest = std::min(width_ - 1, size - j - count);
    Eigen::Map<MatrixXd, 0, Eigen::OuterStride<>> square(
        from_diagonal(j), count + rest, count + rest, Eigen::OuterStride<>(columns_.rows() - 1));
    if (!cpu::factor_panel(square.leftCols(count), 0, pivots.data())) return false;
    const auto below = square.bottomLeftCorner(rest, count);
    cpu::add_lower_outer(-1, below, below, square.bottomRightCorner(rest, rest));
  }
  return true;
}

VectorXd Band::solve(VectorXd x) const {
  for (Index j = 0; j < x.size(); ++j) {
    const auto below = below_diagonal(j);
    x[j] /= columns_(cpu::kSpill, j);
    x.segment(j + 1, below.size()) -= x[j] * below;
  }
  for (Index j = x.size() - 1; j >= 0; --j) {
    const auto below = below_diagonal(j);
    x[j] = (x[j] - below.dot(x.segment(j + 1, below.size()))) / columns_(cpu::kSpill, j);
  }
  return x;
}

}  // namespace assay::msrm::regularized
