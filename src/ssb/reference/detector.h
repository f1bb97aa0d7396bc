#pragma once

#include <vector>

#include "ssb/pixel_grid.h"
#include "ssb/reference/overlap.h"

namespace assay::ssb::reference {

// The matrix that blurs values on a canvas's cells onto its pixels.
class Detector {
 public:
  Detector(const Canvas& canvas, const Model& model);

  // T1 and T2 on the cells, as columns.
  [[nodiscard]] Eigen::MatrixXcd sidebands_at(const Vector2& q) const;

  [[nodiscard]] Eigen::MatrixXcd record(const Eigen::MatrixXcd& on_cells) const;

  [[nodiscard]] Eigen::VectorXcd transposed_record(const Eigen::VectorXcd& on_pixels) const;

 private:
  struct Entry {
    Index pixel;
    Index cell;
    double weight;
  };

  const Canvas& canvas_;
  Model model_;
  std::vector<Entry> entries_;
};

}  // namespace assay::ssb::reference
