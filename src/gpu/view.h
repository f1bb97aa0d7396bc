#pragma once

#include "gpu/kernel.h"

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

namespace assay::gpu {

// Between float and the bits of a float16 or bfloat16, to nearest and ties to even.
ASSAY_ANYWHERE float widen(ElementType type, std::uint16_t bits) {
#ifdef __CUDA_ARCH__
  return type == ElementType::bfloat16 ? __uint_as_float(unsigned{bits} << 16)
                                       : __half2float(__ushort_as_half(bits));
#else
  return static_cast<float>(read_scalar(type, &bits, 0));
#endif
}

ASSAY_ANYWHERE std::uint16_t narrow(ElementType type, float value) {
#ifdef __CUDA_ARCH__
  return type == ElementType::bfloat16 ? __bfloat16_as_ushort(__float2bfloat16_rn(value))
                                       : __half_as_ushort(__float2half_rn(value));
#else
  std::uint16_t bits = 0;
  write_scalar(type, &bits, 0, value);
  return bits;
#endif
}

// A tensor as a kernel takes it. Only its first two strides are kept, and it may be absent.
struct View {
  View() = default;
  template <typename Void>
  View(const TensorView<Void>& tensor)
      : data(const_cast<void*>(static_cast<const void*>(tensor.data))),
        type(tensor.type),
        present(static_cast<bool>(tensor)),
        strides{tensor.strides[0], tensor.strides[1]} {}

  void* data = nullptr;
  ElementType type = ElementType::float32;
  bool present = false;
  Index strides[2] = {};

  [[nodiscard]] ASSAY_ANYWHERE Index offset(Index i, Index j = 0) const {
    return i * strides[0] + j * strides[1];
  }

  // For float32, float16 and bfloat16.
  [[nodiscard]] ASSAY_ANYWHERE float number(Index at) const {
    if (type == ElementType::float32) return static_cast<const float*>(data)[at];
    return widen(type, static_cast<const std::uint16_t*>(data)[at]);
  }
  ASSAY_ANYWHERE void set_number(Index at, float value) const {
    if (type == ElementType::float32) {
      static_cast<float*>(data)[at] = value;
    } else {
      static_cast<std::uint16_t*>(data)[at] = narrow(type, value);
    }
  }

  // For int32, int64 and uint8.
  [[nodiscard]] ASSAY_ANYWHERE Index whole(Index i, Index j = 0) const {
    if (type == ElementType::uint8) return static_cast<const std::uint8_t*>(data)[offset(i, j)];
    if (type == ElementType::int32) return static_cast<const std::int32_t*>(data)[offset(i, j)];
    return static_cast<const Index*>(data)[offset(i, j)];
  }
  ASSAY_ANYWHERE void set_whole(Index i, Index j, Index value) const {
    if (type == ElementType::int32) {
      static_cast<std::int32_t*>(data)[offset(i, j)] = static_cast<std::int32_t>(value);
    } else {
      static_cast<Index*>(data)[offset(i, j)] = value;
    }
  }
};

}  // namespace assay::gpu
