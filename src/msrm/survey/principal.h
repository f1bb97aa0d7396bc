#pragma once

#include <vector>

#include "msrm/algebra.h"
#include "msrm/catalog.h"

namespace assay::msrm {

// Spans the same columns, and is orthonormal but for directions that are lost in rounding.
MatrixXd balanced_basis(const MatrixXd& columns);

// The leading principal components of a pair's standardised features, with holes at the mean.
struct Principal {
  struct Piece {
    Index run;
    std::vector<double> times = {};  // of the rows that hold something
    MatrixXd scores = {};
  };

  // With `by_run`, each run is centred apart.
  Principal(const Catalog& catalog, const Catalog::Pair& pair, const Scaling& scaling,
            const std::vector<Index>& kept, Index most, bool by_run);

  [[nodiscard]] Index rank() const { return powers.size(); }

  MatrixXd forward;  // kept feature by component
  MatrixXd back;
  VectorXd powers;     // falling
  VectorXd variances;  // by kept feature
  std::vector<Piece> pieces;
  Index rows = 0;
  Index rows_with_holes = 0;
};

}  // namespace assay::msrm
