#include "msrm/regularized/spectral.h"

#include "msrm/cpu/products.h"
#include "msrm/random.h"

namespace assay::msrm::regularized {
namespace {

constexpr Index kSpareVectors = 8;
constexpr Index kMostSubspaceSteps = 40;
constexpr double kLeastPower = 1e-14;

// The matrix with a row for each node of each run and a column for each feature, never formed.
class BackProjection {
 public:
  BackProjection(const Design& design, const std::vector<Convolution>& convolutions,
                 const std::vector<bool>& members)
      : design_(design), convolutions_(convolutions), members_(members) {
    for (const Grid& grid : design.grids) offsets.push_back(offsets.back() + grid.count);
    double largest = 0;
    for (const auto& [block, rows] : design.panels.patterns) {
      VectorXd& support = gains_.emplace_back();
      if (!members[design.blocks[block].pair]) continue;
      support.setZero(design.blocks[block].placement.nodes);
      for (const Index n : rows) {
        const auto [first, taps, gain] = convolutions[block].row(n);
        support.segment(first, taps.size()) += gain * gain * taps.cwiseAbs();
      }
      largest = std::max(largest, support.maxCoeff());
    }
    for (VectorXd& gain : gains_)
      gain = (gain.array() > 1e-12 * largest).select(gain.cwiseInverse(), 0);
  }

  // The matrix times its transpose times `vectors`.
  [[nodiscard]] MatrixXd gram_times(const MatrixXd& vectors, Context& context) const {
    const Panels& panels = design_.panels;
    Matrices at_rows(gains_.size());
    Matrices sums(gains_.size());
    context.for_each(std::ssize(gains_), [&](Index i) {
      if (gains_[i].size() == 0) return;
      const auto& [block, rows] = panels.patterns[i];
      const MatrixXd path =
          (gains_[i].asDiagonal() * vectors.middleRows(first_node(block), gains_[i].size()))
              .transpose();
      at_rows[i] = convolutions_[block].apply(path)(Eigen::indexing::all, rows).transpose();
      sums[i].setZero(at_rows[i].rows(), at_rows[i].cols());
    });
    context.fold_in_order(
        std::ssize(panels.panels),
        [&](Index i) {
          const Panels::Panel& panel = panels.panels[i];
          Matrices images;
          if (!members_[panel.pair]) return images;
          MatrixXd weights = MatrixXd::Zero(std::ssize(panel.features), vectors.cols());
          for (const Panels::Segment& segment : panel.segments)
            weights += segment.transposed_times(at_rows[segment.pattern], context);
          for (const Panels::Segment& segment : panel.segments)
            images.push_back(segment.times(weights, context));
          return images;
        },
        [&](Index i, const Matrices& images) {
          for (std::size_t s = 0; s < images.size(); ++s)
            sums[panels.panels[i].segments[s].pattern] += images[s];
        });
    MatrixXd result = MatrixXd::Zero(vectors.rows(), vectors.cols());
    for (std::size_t i = 0; i < gains_.size(); ++i) {
      if (gains_[i].size() == 0) continue;
      const auto& [block, rows] = panels.patterns[i];
      MatrixXd signal = MatrixXd::Zero(vectors.cols(), convolutions_[block].rows());
      signal(Eigen::indexing::all, rows) = sums[i].transpose();
      MatrixXd path = MatrixXd::Zero(vectors.cols(), gains_[i].size());
      convolutions_[block].add_transposed(signal, path);
      result.middleRows(first_node(block), path.cols()) +=
          gains_[i].asDiagonal() * path.transpose();
    }
    return result;
  }

  std::vector<Index> offsets{0};  // of each run, and of the end

 private:
  [[nodiscard]] Index first_node(Index block) const { return offsets[design_.blocks[block].run]; }

  const Design& design_;
  const std::vector<Convolution>& convolutions_;
  const std::vector<bool>& members_;
  std::vector<VectorXd> gains_;  // by pattern and node
};

}  // namespace

// Subspace iteration. Where it runs out of iterations the last singular values are nearly tied, and
// one start is as good as another.
std::optional<Matrices> spectral_paths(const Design& design,
                                       const std::vector<Convolution>& convolutions,
                                       const std::vector<bool>& members, Index factors,
                                       double tolerance, Context& context) {
  const BackProjection matrix(design, convolutions, members);
  const Index size = matrix.offsets.back();
  if (size < factors) return std::nullopt;
  MatrixXd image = Random(0).normals(size, std::min(size, factors + kSpareVectors));
  MatrixXd leading;
  VectorXd powers;
  for (Index i = 0; i < kMostSubspaceSteps; ++i) {
    const MatrixXd basis = orthonormal_basis(image);
    image = matrix.gram_times(basis, context);
    const auto [values, vectors] = symmetric_spectrum(cpu::inner_products(basis, image));
    const MatrixXd top = vectors.rightCols(factors).rowwise().reverse();
    powers = values.tail(factors).reverse();
    leading = cpu::product(basis, top);
    if ((cpu::product(image, top) - leading * powers.asDiagonal()).norm() <= tolerance * powers[0])
      break;
  }
  if (!(powers[factors - 1] > kLeastPower * powers[0])) return std::nullopt;
  for (auto column : leading.colwise()) {
    Index peak = 0;
    column.cwiseAbs().maxCoeff(&peak);
    column *= std::copysign(std::sqrt(static_cast<double>(size)), column[peak]);
  }
  Matrices paths;
  for (std::size_t run = 0; run < design.grids.size(); ++run)
    paths.emplace_back(
        leading.middleRows(matrix.offsets[run], design.grids[run].count).transpose());
  return paths;
}

}  // namespace assay::msrm::regularized
