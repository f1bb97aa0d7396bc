#include "msrm/bayesian/trades.h"

#include "core/numbers.h"
#include "msrm/cpu/products.h"

namespace assay::msrm::bayesian {
namespace {

constexpr int kScaleSteps = 12;

// From the density c^excess exp(-(path c² + loadings / c²) / 2) in log c. Its curvature at the mode
// does not change with c, so steps of that size are symmetric.
double draw_scale(double path, double loadings, double excess, Random& random) {
  const auto log_density = [&](double u) {
    return excess * u - (path * std::exp(2 * u) + loadings * std::exp(-2 * u)) / 2;
  };
  const double step = 2.4 / std::sqrt(2 * std::sqrt(square(excess) + 4 * path * loadings));
  double u = 0;
  for (int i = 0; i < kScaleSteps; ++i) {
    const double next = u + step * random.normal();
    if (random.accepts(log_density(next) - log_density(u))) u = next;
  }
  return std::exp(u);
}

}  // namespace

Trades::Trades(const Design& design, const std::vector<Path>& paths, const Matrices& drawn,
               const VectorXd& x)
    : design_(design), areas_(design.layout.features) {
  const Layout& layout = design.layout;
  const Index k = layout.factors;
  const Covariance covariance = design.covariance(x);
  for (const auto& [participant, modality, first, features] : layout.pairs)
    areas_.segment(first, features).setConstant(covariance.area(modality_of(layout, modality)));
  gram_.setZero(k + 1, k + 1);
  for (std::size_t run = 0; run < paths.size(); ++run) {
    MatrixXd rows(k + 1, drawn[run].cols());
    rows.topRows(k) = drawn[run];
    for (Index j = 0; const Node& node : design.runs[run].planner->nodes())
      rows(k, j++) = covariance.area(node.modality) * (node.gain + node.previous_gain);
    const MatrixXd white = paths[run].whiten(rows).transpose();
    gram_ += cpu::inner_products(white, white);
    nodes_ += rows.cols();
  }
}

void Trades::shift(VectorXd& x, Random& random) {
  const Layout& layout = design_.layout;
  const Index k = layout.factors;
  const double variance = square(design_.settings.priors.offset_sd);
  const MatrixXd gains = areas_.asDiagonal() * loadings_in(layout, x).transpose();
  auto offsets = x.segment(layout.first_offset(), layout.features);
  MatrixXd precision = cpu::inner_products(gains, gains) / variance;
  precision.diagonal().array() += gram_(k, k);
  const MatrixXd lower = cholesky(precision);
  const MatrixXd pull = cpu::inner_products(gains, offsets) / variance - gram_.col(k).head(k);
  const MatrixXd constant =
      solve_lower_transposed(lower, solve_lower(lower, pull) + random.normals(k));
  cpu::add_product(-1, gains, constant, offsets);
  MatrixXd map = MatrixXd::Identity(k + 1, k + 1);
  map.row(k).head(k) = constant.transpose();
  gram_ = cpu::inner_products(map, cpu::product(gram_, map));
}

void Trades::transform(VectorXd& x, Random& random) {
  const Layout& layout = design_.layout;
  const Index k = layout.factors;
  const MatrixXd before = loadings_in(layout, x).transpose();
  MatrixXd path = gram_.topLeftCorner(k, k);
  MatrixXd loadings =
      cpu::inner_products(before, before) / square(design_.settings.priors.loading_sd);
  MatrixXd map = MatrixXd::Identity(k, k);
  const auto add = [](MatrixXd& gram, Index to, Index from, double amount) {
    gram.row(to) += amount * gram.row(from);
    gram.col(to) += amount * gram.col(from);
  };
  for (Index a = 0; a < k; ++a) {
    const double scale = draw_scale(path(a, a), loadings(a, a),
                                    static_cast<double>(nodes_ - layout.features), random);
    add(path, a, a, scale - 1);
    add(loadings, a, a, 1 / scale - 1);
    map.col(a) /= scale;
    for (Index b = 0; b < k; ++b) {
      if (b == a) continue;
      const double precision = path(b, b) + loadings(a, a);
      const double shear =
          (loadings(a, b) - path(a, b)) / precision + random.normal() / std::sqrt(precision);
      add(path, a, b, shear);
      add(loadings, b, a, -shear);
      map.col(b) -= shear * map.col(a);
    }
  }
  if (k > 1) map = cpu::product(map, orthonormal_basis(random.normals(k, k)));
  loadings_in(layout, x) = cpu::product(before, map).transpose();
}

}  // namespace assay::msrm::bayesian
