#pragma once

#include <cstddef>

#include "assay/core/tensor.h"
#include "core/threads.h"

// The layer's matrix products. They widen 16-bit operands as they pack them, always sum in float32,
// and sum in an order that the shape alone decides.
namespace assay::density::cpu {

// A matrix whose rows are dense. They may come in runs, as the steps of each sequence do.
struct Rows {
  const std::byte* data;
  ElementType type;
  Index count;
  Index columns;
  Index run;
  Index run_stride;  // in elements
  Index row_stride;

  [[nodiscard]] const std::byte* at(Index row, Index column) const {
    return data + (row / run * run_stride + row % run * row_stride + column) * size_of(type);
  }
};

struct Operand {
  Rows rows;
  bool transposed = false;

  [[nodiscard]] Index height() const { return transposed ? rows.columns : rows.count; }
  [[nodiscard]] Index width() const { return transposed ? rows.count : rows.columns; }
};

// result = left right, plus `bias` in each row if there is one.
struct MatrixProduct {
  Operand left;
  Operand right;
  const float* bias = nullptr;
  MutableTensor result;
};
void multiply(const MatrixProduct& product, const Threads& threads);

void sum_rows(const Rows& rows, float* sums, const Threads& threads);

}  // namespace assay::density::cpu
