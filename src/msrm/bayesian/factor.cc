#include "msrm/bayesian/factor.h"

#include <algorithm>

#include "msrm/cuda/products.h"

namespace assay::msrm::bayesian {
namespace {

using Square = Eigen::Map<MatrixXd>;

// One front is built while the last is still read.
class TwoFronts {
 public:
  explicit TwoFronts(Index widest) : storage_(widest * widest, 2) {}
  Square at(Index step, Index size) { return {storage_.col(step % 2).data(), size, size}; }

 private:
  MatrixXd storage_;
};

// The backward recurrence is stable only for symmetric errors, and amplifies any other rounding.
void mirror_lower(Eigen::Ref<MatrixXd> matrix) {
  for (Index c = 1; c < matrix.cols(); ++c) matrix.col(c).head(c) = matrix.row(c).head(c);
}

}  // namespace

// Adds what eliminating the earlier nodes left on those carried over and on the state, the
// state's part being spread over the nodes that it stood for.
void Factor::inherit(const Plan::Step& step, const VectorXd& coefficients,
                     const Eigen::Ref<const MatrixXd>& update, Front& front,
                     Eigen::Ref<MatrixXd> matrix) const {
  const Index k = factors_;
  const Index state = 2 * k;
  const std::vector<Index>& rows = front.carried_rows;
  const Index carried = std::ssize(rows);
  auto links = front.links.leftCols(state);
  auto held = front.links.rightCols(state);
  for (Index link = step.first_link; const Index place : step.entering) {
    for (Index column = 0; column < state; column += k, ++link) {
      for (Index b = 0; b < k; ++b) {
        for (Index r = place * k; r < (place + 1) * k; ++r)
          links(r, column + b) = coefficients[link] * front.roots(r, b);
      }
    }
  }
  for (Index c = 0; c < carried; ++c) {
    const double* from = update.col(c).data();
    double* to = matrix.col(rows[c]).data();
    for (Index r = c; r < carried; ++r) to[rows[r]] = from[r];
    for (Index s = 0; s < state; ++s) held(rows[c], s) = from[carried + s];
  }
  const MatrixXd own = update.bottomRightCorner(state, state).selfadjointView<Eigen::Lower>();
  MatrixXd halves(matrix.rows(), 3 * state);
  halves << links, held, links;
  cpu::add_product(0.5, links, own, halves.middleCols(state, state));
  cpu::add_product(1, links, own, held);
  cpu::add_lower_outer(1, halves.leftCols(2 * state), halves.rightCols(2 * state), matrix);
}

bool Factor::compute(std::shared_ptr<const Plan> plan, const VectorXd& coefficients,
                     const MatrixXd& roots) {
  plan_ = std::move(plan);
  const Index k = factors_ = roots.cols();
  const std::vector<Plan::Step>& steps = plan_->steps;
  widest_ = k * std::ranges::max_element(steps, {}, &Plan::Step::size)->size();
  fronts_.resize(steps.size());
  excess_.resize(roots.rows());
  TwoFronts matrices(widest_);
  MatrixXd scaled(widest_, k);
  VectorXd repeated(widest_);
  VectorXd excess(widest_);
  for (Index s = 0; s < std::ssize(steps); ++s) {
    const Plan::Step& step = steps[s];
    const Index size = k * step.size();
    const Index pivots = k * step.pivots;
    Front& front = fronts_[s];
    front.roots.resize(size, k);
    for (Index b = 0; b < k; ++b) {
      double* to = front.roots.col(b).data();
      for (const Index node : step.nodes) {
        for (Index a = 0; a < k; ++a) *to++ = node < plan_->nodes ? roots(node * k + a, b) : a == b;
      }
    }
    front.carried_rows.clear();
    for (const Index place : step.carried) {
      for (Index a = 0; a < k; ++a) front.carried_rows.push_back(place * k + a);
    }
    front.links.setZero(size, 4 * k);
    Square matrix = matrices.at(s, size);
    matrix.setZero();
    if (s > 0) {
      const Index left = std::ssize(front.carried_rows) + 2 * k;
      inherit(step, coefficients,
              matrices.at(s - 1, k * steps[s - 1].size()).bottomRightCorner(left, left), front,
              matrix);
    }
    for (Index j = 0; j < step.pivots; ++j) {
      const Index count = size - j * k;
      const double* coupling = &coefficients[step.first_coupling + j * step.size() + j];
      for (Index a = 0; a < k; ++a) {
        for (Index i = 0; i < step.size() - j; ++i) repeated[i * k + a] = coupling[i];
      }
      scaled.topRows(count) = repeated.head(count).asDiagonal() * front.roots.bottomRows(count);
      cpu::add_outer(1, scaled.topRows(count), front.roots.middleRows(j * k, k),
                     matrix.block(j * k, j * k, count, k));
    }
    if (!(plan_->gpu ? cuda::factor_panel(*plan_->gpu, matrix.leftCols(pivots), 1, excess.data())
                     : cpu::factor_panel(matrix.leftCols(pivots), 1, excess.data())))
      return false;
    for (Index j = 0; j < step.pivots; ++j)
      excess_.segment(step.nodes[j] * k, k) = excess.segment(j * k, k);
    front.columns = matrix.leftCols(pivots);
    const auto below = front.columns.bottomRows(size - pivots);
    cpu::add_lower_outer(-1, below, below, matrix.bottomRightCorner(below.rows(), below.rows()));
  }
  return true;
}

double Factor::log_determinant() const { return (1 + excess_.array()).log().sum(); }

template <typename Pivot>
void Factor::descend(const Pivot& pivot) const {
  const Index k = factors_;
  VectorXd sums = VectorXd::Zero(widest_);
  VectorXd left = VectorXd::Zero(widest_);
  for (std::size_t s = 0; s < fronts_.size(); ++s) {
    const auto& [roots, links, columns, rows] = fronts_[s];
    const Index size = columns.rows();
    sums.head(size).setZero();
    for (std::size_t r = 0; r < rows.size(); ++r) sums[rows[r]] = left[r];
    cpu::add_product(1, links.leftCols(2 * k), left.segment(std::ssize(rows), 2 * k),
                     sums.head(size));
    const Index pivots = columns.cols();
    for (Index c = 0; c < pivots; ++c) {
      sums[c] = pivot(plan_->steps[s].nodes[c / k] * k + c % k, sums[c], columns(c, c));
      for (Index r = c + 1; r < pivots; ++r) sums[r] += sums[c] * columns(r, c);
    }
    left.head(size - pivots) = sums.segment(pivots, size - pivots);
    cpu::add_product(1, columns.bottomRows(size - pivots), sums.head(pivots),
                     left.head(size - pivots));
  }
}

MatrixXd Factor::whiten(const MatrixXd& y) const {
  MatrixXd x(y.rows(), y.cols());
  descend([&](Index i, double sum, double diagonal) { return x(i) = (y(i) - sum) / diagonal; });
  return x;
}

MatrixXd Factor::color(const MatrixXd& x) const {
  MatrixXd y(x.rows(), x.cols());
  descend([&](Index i, double sum, double diagonal) {
    y(i) = sum + diagonal * x(i);
    return x(i);
  });
  return y;
}

Factor::Solution Factor::solve(const MatrixXd& y) const {
  const Index k = factors_;
  Solution solution{y, y};
  MatrixXd& x = solution.x;
  MatrixXd& remainder = solution.remainder;
  descend([&](Index i, double sum, double diagonal) {
    remainder(i) = sum;
    return x(i) = (y(i) - sum) / diagonal;
  });
  VectorXd values = VectorXd::Zero(widest_);
  VectorXd left = VectorXd::Zero(widest_);
  for (Index s = std::ssize(fronts_) - 1; s >= 0; --s) {
    const auto& [roots, links, columns, rows] = fronts_[s];
    const Index pivots = columns.cols();
    const Index rest = columns.rows() - pivots;
    values.segment(pivots, rest) = left.head(rest);
    cpu::inner_products(columns.bottomRows(rest), left.head(rest), values.head(pivots));
    for (Index c = pivots - 1; c >= 0; --c) {
      const Index i = plan_->steps[s].nodes[c / k] * k + c % k;
      double sum = values[c];
      for (Index r = pivots - 1; r > c; --r) sum += columns(r, c) * values[r];
      values[c] = x(i) = (x(i) - sum) / columns(c, c);
      remainder(i) =
          excess_[i] < 1 ? remainder(i) + excess_[i] * x(i) + columns(c, c) * sum : y(i) - x(i);
    }
    for (std::size_t r = 0; r < rows.size(); ++r) left[r] = values[rows[r]];
    cpu::inner_products(links.leftCols(2 * k), values.head(columns.rows()),
                        left.segment(std::ssize(rows), 2 * k));
  }
  return solution;
}

void Factor::add_slopes(const Plan::Step& step, const Front& front,
                        const Eigen::Ref<const MatrixXd>& inverse, const MatrixXd& by_link,
                        VectorXd& slopes) const {
  const Index k = factors_;
  MatrixXd turned(inverse.rows(), k);
  VectorXd by_row(inverse.rows());
  // For each node from `first` on, twice the sum of `block` times its root.
  const auto contract = [&](const auto& block, Index first, const auto& add) {
    const Index count = inverse.rows() - first * k;
    by_row.head(count).setZero();
    for (Index b = 0; b < k; ++b)
      by_row.head(count) += block.col(b).head(count).cwiseProduct(front.roots.col(b).tail(count));
    for (Index i = first; i < step.size(); ++i) {
      double sum = 0;
      for (Index a = 0; a < k; ++a) sum += by_row[(i - first) * k + a];
      add(i, 2 * sum);
    }
  };
  for (Index j = 0; j < step.pivots; ++j) {
    const Index count = inverse.rows() - j * k;
    turned.setZero();
    cpu::add_product(1, inverse.block(j * k, j * k, count, k), front.roots.middleRows(j * k, k),
                     turned.topRows(count));
    double* column = &slopes[step.first_coupling + j * step.size()];
    contract(turned, j, [&](Index i, double slope) { column[i] = i == j ? slope / 2 : slope; });
  }
  for (Index state = 0; state < 2; ++state) {
    std::size_t next = 0;
    contract(by_link.middleCols((2 + state) * k, k), 0, [&](Index i, double slope) {
      if (step.entering[next] == i) slopes[step.first_link + 2 * next++ + state] = slope;
    });
  }
}

// Takahashi's recurrence, which is also the factorisation differentiated in reverse.
MatrixXd Factor::complement(VectorXd* slopes) const {
  const Index k = factors_;
  const Index state = 2 * k;
  MatrixXd blocks(excess_.size(), k);
  if (slopes != nullptr) slopes->setZero(plan_->coefficient_count);
  TwoFronts inverses(widest_);
  const Index last = std::ssize(fronts_) - 1;
  inverses.at(last, fronts_[last].columns.rows()).setZero();
  MatrixXd divided;
  MatrixXd weighted;
  MatrixXd by_link;
  for (Index s = last; s >= 0; --s) {
    const Plan::Step& step = plan_->steps[s];
    const auto& [roots, links, columns, rows] = fronts_[s];
    const Index pivots = columns.cols();
    const Index rest = columns.rows() - pivots;
    Square inverse = inverses.at(s, columns.rows());
    divided = columns;
    divided.topRows(pivots).setIdentity();
    plan_->gpu ? cuda::divide_by_lower(*plan_->gpu, columns.topRows(pivots), divided)
               : cpu::divide_by_lower(columns.topRows(pivots), divided);
    weighted = divided;
    weighted.bottomRows(rest).setZero();
    cpu::add_product(1, inverse.bottomRightCorner(rest, rest), divided.bottomRows(rest),
                     weighted.bottomRows(rest));
    auto among = inverse.topLeftCorner(pivots, pivots);
    plan_->gpu ? cuda::inner_products(*plan_->gpu, divided, weighted, among)
               : cpu::inner_products(divided, weighted, among);
    mirror_lower(inverse.topLeftCorner(pivots, pivots));
    inverse.bottomLeftCorner(rest, pivots) = -weighted.bottomRows(rest);
    inverse.topRightCorner(pivots, rest) = -weighted.bottomRows(rest).transpose();
    for (Index c = 0; c < pivots; ++c) {
      const Index first = step.nodes[c / k] * k;
      const Index i = first + c % k;
      const Index below = columns.rows() - c - 1;
      blocks.col(c % k).segment(first, k) = -inverse.col(c).segment(c - c % k, k);
      blocks(i, c % k) = excess_[i] < 1
                             ? excess_[i] / (1 + excess_[i]) -
                                   divided.col(c).tail(below).dot(weighted.col(c).tail(below))
                             : 1 - inverse(c, c);
    }

    by_link.setZero(columns.rows(), slopes != nullptr ? 2 * state : state);
    cpu::add_product(1, inverse, links.leftCols(by_link.cols()), by_link);
    if (slopes != nullptr) add_slopes(step, fronts_[s], inverse, by_link, *slopes);
    if (s == 0) break;
    const Index carried = std::ssize(rows);
    Square earlier = inverses.at(s - 1, fronts_[s - 1].columns.rows());
    auto kept = earlier.bottomRightCorner(carried + state, carried + state);
    for (Index c = 0; c < carried; ++c) {
      const double* from = inverse.col(rows[c]).data();
      double* to = kept.col(c).data();
      for (Index r = 0; r < carried; ++r) to[r] = from[rows[r]];
      for (Index t = 0; t < state; ++t)
        to[carried + t] = kept(c, carried + t) = by_link(rows[c], t);
    }
    cpu::inner_products(links.leftCols(state), by_link.leftCols(state),
                        kept.bottomRightCorner(state, state));
    mirror_lower(kept.bottomRightCorner(state, state));
  }
  return blocks;
}

}  // namespace assay::msrm::bayesian
