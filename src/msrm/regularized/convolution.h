#pragma once

#include <span>
#include <vector>

#include "assay/msrm/regularized.h"
#include "msrm/algebra.h"
#include "msrm/jet.h"

namespace assay::msrm::regularized {

// Where a stream's rows fall on the grid. Rows that fall alike within a cell share their taps.
struct Placement {
  Placement(const Grid& grid, std::span<const double> times, VectorXd row_gains);

  Index nodes;
  double step;
  VectorXd gains;
  std::vector<Index> cells;
  std::vector<Index> phase_of;
  std::vector<double> phases;
};

// The operator from a path on the grid to a stream's rows, each times its gain. Paths and rows are
// both factor by time.
class Convolution {
 public:
  // The placement must outlive this.
  Convolution(const Placement& placement, const Kernel& kernel);

  struct Row {
    Index first;  // node
    Eigen::Map<const VectorXd> taps;
    double gain;
  };
  [[nodiscard]] Row row(Index n) const;
  [[nodiscard]] Index rows() const { return placement_->gains.size(); }
  [[nodiscard]] Index width() const { return taps_.rows(); }

  [[nodiscard]] MatrixXd apply(const MatrixXd& path) const;
  void add_transposed(const MatrixXd& rows, Eigen::Ref<MatrixXd> path) const;

  // The derivatives of the sum of `weights` times `apply(path)`, by the kernel's parameters.
  [[nodiscard]] Jet::Slopes slopes(const MatrixXd& path, const MatrixXd& weights) const;

 private:
  const Placement* placement_;
  Index first_offset_;  // of the first tap, from a row's cell
  MatrixXd taps_;       // tap by phase
  std::vector<Jet::Slopes> tap_slopes_;
};

}  // namespace assay::msrm::regularized
