#pragma once

#include <vector>

#include "msrm/algebra.h"
#include "msrm/catalog.h"
#include "msrm/cuda/products.h"

namespace assay::msrm {

// The scored values, regrouped into full matrices so that no kernel needs a mask.
struct Panels {
  // Rows of one stream that some of its features have all observed.
  struct Pattern {
    Index stream;
    std::vector<Index> rows;  // positions among the stream's scored rows
  };
  struct Segment {
    Index pattern;
    MatrixXd values = {};  // row by feature
    cuda::Resident on_gpu = {};

    // The products that span the features, on the context's device: values b, valuesᵀ b, and
    // cpu::residual_moments.
    [[nodiscard]] MatrixXd times(cpu::In b, const Context& context) const;
    [[nodiscard]] MatrixXd transposed_times(cpu::In b, const Context& context) const;
    [[nodiscard]] double residual_moments(cpu::In design, cpu::In coefficients,
                                          const cpu::Out& moments, const Context& context) const;
  };
  // Features of one pair with the same mask in every run, and on a CPU few enough to stay in the
  // cache.
  struct Panel {
    Index pair;
    std::vector<Index> features;
    std::vector<Segment> segments;
  };

  Panels() = default;
  // `scored` lists each stream's rows, and `scalings` has one entry for each pair.
  Panels(const Catalog& catalog, const std::vector<std::vector<Index>>& scored,
         const std::vector<Scaling>& scalings, Context& context);

  std::vector<Pattern> patterns;
  std::vector<Panel> panels;
};

}  // namespace assay::msrm
