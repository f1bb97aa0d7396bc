#pragma once

#include <initializer_list>
#include <span>
#include <string_view>

#include "assay/core/tensor.h"

// Checks of the kernels' arguments. Each error names the argument, and nothing allocates until one
// is thrown.
namespace assay {

inline constexpr Index kMaxTensorElements = Index{1} << 48;

// `axes` describes the shape for the message, as in "[B, T, F]".
void require_rank(std::string_view name, const Tensor& tensor, int rank, std::string_view axes);

void require_type(std::string_view name, const Tensor& tensor,
                  std::initializer_list<ElementType> types);

// The first `free_axes` axes may have any strides; the others must be dense and row-major.
void require_tensor(std::string_view name, const Tensor& tensor, ElementType type,
                    const Extents& shape, int free_axes = 0);

// The same for an argument that may be absent.
inline void allow_tensor(std::string_view name, const Tensor& tensor, ElementType type,
                         const Extents& shape, int free_axes = 0) {
  if (tensor) require_tensor(name, tensor, type, shape, free_axes);
}

// The addresses from a checked tensor's lowest element to its highest.
struct Footprint {
  Footprint() = default;
  template <typename Void>
  Footprint(std::string_view name, const TensorView<Void>& tensor) : name(name) {
    if (tensor.size() == 0) return;
    begin = end = reinterpret_cast<std::uintptr_t>(tensor.data);
    for (int axis = 0; axis < tensor.shape.rank(); ++axis) {
      const Index reach = (tensor.shape[axis] - 1) * tensor.strides[axis] * size_of(tensor.type);
      (reach < 0 ? begin : end) += reach;
    }
    end += size_of(tensor.type);
  }

  std::string_view name;
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
};

// No output may share memory with another, or with an input.
void require_apart(std::span<const Footprint> outputs, std::span<const Footprint> inputs);

inline void require_apart(std::initializer_list<Footprint> outputs,
                          std::initializer_list<Footprint> inputs) {
  require_apart(std::span(outputs), std::span(inputs));
}

}  // namespace assay
