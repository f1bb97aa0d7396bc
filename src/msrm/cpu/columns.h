#pragma once

#include "assay/core/image.h"

namespace assay::msrm::cpu {

// Twelve sums and their operands fill AVX2's sixteen registers.
inline constexpr Index kTileVectors = 3;
inline constexpr Index kTileColumns = 4;

template <typename T>
struct Columns {
  T* data;
  Index stride;

  [[nodiscard]] Columns at(Index row, Index column) const {
    return {data + row + column * stride, stride};
  }
  operator Columns<const T>() const { return {data, stride}; }
};

// A matrix that is read one number at a time, so it may be a transpose.
struct Strided {
  const double* data;
  Index row_step;
  Index column_step;

  [[nodiscard]] Strided at(Index row, Index column) const {
    return {data + row * row_step + column * column_step, row_step, column_step};
  }
};

}  // namespace assay::msrm::cpu
