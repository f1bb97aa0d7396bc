#include "msrm/regularized/latents.h"

#include <optional>

#include "msrm/cpu/products.h"
#include "msrm/regularized/band.h"

namespace assay::msrm::regularized {
namespace {

constexpr Index kMostIterations = 10000;
constexpr double kTolerance = 1e-13;
constexpr double kWorstResidual = 1e-7;

// Rows that share one Gram matrix add a Kronecker product.
void add_stretch(const Evidence& evidence, const Summary::Stretch& stretch, Band& band) {
  const Index first = stretch.first;
  const Index end = stretch.end;
  const Convolution& convolution = evidence.convolution;
  const Index factors = evidence.summary.pull.rows();
  const Index origin = convolution.row(first).first;
  const Convolution::Row last = convolution.row(end - 1);
  const Index nodes = last.first + last.taps.size() - origin;
  MatrixXd temporal = MatrixXd::Zero(std::min(convolution.width(), nodes), nodes);
  for (Index n = first; n < end; ++n) {
    const auto [node, taps, gain] = convolution.row(n);
    for (Index j = 0; j < taps.size(); ++j) {
      const Index count = taps.size() - j;
      temporal.col(node - origin + j).head(count) += gain * gain * taps[j] * taps.tail(count);
    }
  }
  const double* gram = stretch.gram.data();
  for (Index node = 0; node < nodes; ++node) {
    for (Index k = 0; k < factors; ++k) {
      double* entry = band.from_diagonal((origin + node) * factors + k);
      for (Index lag = 0; lag < std::min(temporal.rows(), nodes - node); ++lag) {
        for (Index l = lag == 0 ? k : 0; l < factors; ++l)
          *entry++ += temporal(lag, node) * gram[k * factors + l];
      }
    }
  }
}

// The normal equations of a run's free paths, one to a column.
class System {
 public:
  System(const LatentPrior& prior, const Grid& grid, const std::vector<Evidence>& evidence,
         const Matrices& paths, Context& context)
      : prior_(prior), grid_(grid), evidence_(evidence), factors_(paths[0].rows()) {
    for (Index p = 0; p < std::ssize(paths); ++p) {
      if (!prior.fixed[p]) free.push_back(p);
    }
    const Index size = paths[0].size();
    masses_.setConstant(size, 1 / static_cast<double>(grid.count - 1));
    masses_.head(factors_) /= 2;
    masses_.tail(factors_) /= 2;
    links_ = prior.laplacian(free, free);
    links_.diagonal().setZero();
    right.setZero(size, std::ssize(free));
    bands_.resize(free.size(), Band(0, 0));
    context.for_each(std::ssize(free), [&](Index i) {
      bands_[i] = assemble({free[i]});
      for (const Evidence& block : evidence) {
        if (block.path != free[i]) continue;
        block.convolution.add_transposed(block.summary.pull,
                                         Eigen::Map<MatrixXd>(&right(0, i), factors_, grid.count));
      }
      for (Index p = 0; p < std::ssize(paths); ++p) {
        if (prior.fixed[p])
          right.col(i) -= prior.laplacian(free[i], p) * masses_.cwiseProduct(paths[p].reshaped());
      }
    });
  }

  [[nodiscard]] MatrixXd multiply(const MatrixXd& x, Context& context) const {
    MatrixXd product = masses_.asDiagonal() * cpu::product(x, links_);
    context.for_each(x.cols(), [&](Index i) { product.col(i) += bands_[i].multiply(x.col(i)); });
    return product;
  }

  // Conjugate gradients, preconditioned by each path alone and by all of them moving as one. Paths
  // that are not coupled need only the first of those.
  [[nodiscard]] MatrixXd solve(Context& context) const {
    std::vector<Band> factored = bands_;
    const bool coupled = !links_.isZero(0);
    if (coupled) factored.push_back(assemble(free));
    context.for_each(std::ssize(factored), [&](Index i) {
      if (!factored[i].factorize()) throw Failure("the latent system is not positive definite");
    });
    const auto precondition = [&](const MatrixXd& residual) {
      MatrixXd step(residual.rows(), residual.cols());
      context.for_each(step.cols(),
                       [&](Index i) { step.col(i) = factored[i].solve(residual.col(i)); });
      if (coupled) step.colwise() += factored.back().solve(residual.rowwise().sum());
      return step;
    };
    if (!coupled) return precondition(right);

    MatrixXd x = MatrixXd::Zero(right.rows(), right.cols());
    MatrixXd direction = x;
    MatrixXd residual = right;
    double previous = 1;
    for (Index i = 0; i < kMostIterations && residual.norm() > kTolerance * right.norm(); ++i) {
      const MatrixXd step = precondition(residual);
      const double overlap = step.cwiseProduct(residual).sum();
      direction = step + overlap / std::exchange(previous, overlap) * direction;
      const MatrixXd image = multiply(direction, context);
      const double length = overlap / direction.cwiseProduct(image).sum();
      x += length * direction;
      residual -= length * image;
    }
    return x;
  }

  std::vector<Index> free;
  MatrixXd right;

 private:
  // The matrix for `paths` tied together.
  [[nodiscard]] Band assemble(const std::vector<Index>& paths) const {
    const auto relevant = [&](const Evidence& block) {
      return position(paths, block.path) < std::ssize(paths);
    };
    Index width = 2;
    for (const Evidence& block : evidence_) {
      if (relevant(block)) width = std::max(width, block.convolution.width());
    }
    Band band(masses_.size(), width * factors_);
    const double share = prior_.shares(paths).sum();
    const double ridge = share * prior_.ridge + std::max(0.0, prior_.laplacian(paths, paths).sum());
    const double spring =
        share * prior_.roughness / (grid_.step * grid_.step * static_cast<double>(grid_.count - 1));
    for (Index i = 0; i < masses_.size(); ++i) {
      *band.from_diagonal(i) += ridge * masses_[i];
      if (i + factors_ >= masses_.size()) continue;
      *band.from_diagonal(i) += spring;
      *band.from_diagonal(i + factors_) += spring;
      band.from_diagonal(i)[factors_] -= spring;
    }
    for (const Evidence& block : evidence_) {
      if (!relevant(block)) continue;
      for (const Summary::Stretch& stretch : block.summary.stretches)
        add_stretch(block, stretch, band);
    }
    return band;
  }

  const LatentPrior& prior_;
  const Grid& grid_;
  const std::vector<Evidence>& evidence_;
  Index factors_;
  VectorXd masses_;
  MatrixXd links_;
  std::vector<Band> bands_;
};

}  // namespace

void solve_latents(const LatentPrior& prior, const Grid& grid,
                   const std::vector<Evidence>& evidence, Matrices& paths, Context& context) {
  const System system(prior, grid, evidence, paths, context);
  if (system.free.empty()) return;
  const MatrixXd x = system.solve(context);
  if (!((system.multiply(x, context) - system.right).norm() <=
        kWorstResidual * std::max(system.right.norm(), 1e-15)))
    throw Failure("the latent system could not be solved accurately");
  for (Index i = 0; i < x.cols(); ++i) paths[system.free[i]].reshaped() = x.col(i);
}

std::array<double, 2> latent_residual(const LatentPrior& prior, const Grid& grid,
                                      const std::vector<Evidence>& evidence, const Matrices& paths,
                                      Context& context) {
  const System system(prior, grid, evidence, paths, context);
  MatrixXd x = system.right;
  for (Index i = 0; i < x.cols(); ++i) x.col(i) = paths[system.free[i]].reshaped();
  return {(system.multiply(x, context) - system.right).squaredNorm(), system.right.squaredNorm()};
}

}  // namespace assay::msrm::regularized
