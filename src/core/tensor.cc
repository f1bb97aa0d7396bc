#include "assay/core/tensor.h"

namespace assay {

Extents dense_strides(const Extents& shape) {
  Extents strides = shape;
  // Unsigned, so that an absurd shape reaches the check that refuses it.
  std::uint64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = static_cast<Index>(stride);
    stride *= shape[axis];
  }
  return strides;
}

}  // namespace assay
