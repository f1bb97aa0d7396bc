#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include "assay/core/element_type.h"
#include "assay/core/error.h"

namespace assay {

// A shape or its strides. It never allocates.
class Extents {
 public:
  static constexpr int kMaxRank = 6;

  Extents() = default;
  Extents(std::initializer_list<Index> values) {
    for (const Index value : values) push_back(value);
  }

  void push_back(Index value) {
    if (rank_ == kMaxRank) throw InputError("A tensor has at most six axes.");
    values_[rank_++] = value;
  }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] const Index* begin() const { return values_.data(); }
  [[nodiscard]] const Index* end() const { return begin() + rank_; }
  Index& operator[](int axis) { return values_[axis]; }
  Index operator[](int axis) const { return values_[axis]; }
  bool operator==(const Extents&) const = default;

 private:
  std::array<Index, kMaxRank> values_{};
  int rank_ = 0;
};

// The strides, in elements, of a row-major array.
Extents dense_strides(const Extents& shape);

// A view of the caller's array. One made with no arguments stands for an absent argument.
template <typename Void>
struct TensorView {
  Void* data = nullptr;
  ElementType type = ElementType::float32;
  Extents shape;
  Extents strides;  // in elements

  TensorView() = default;
  TensorView(Void* data, ElementType type, const Extents& shape, const Extents& strides)
      : data(data), type(type), shape(shape), strides(strides) {}
  TensorView(Void* data, ElementType type, const Extents& shape)
      : TensorView(data, type, shape, dense_strides(shape)) {}
  template <typename T>
  TensorView(T* values, const Extents& shape)
      : TensorView(values, element_type_of<std::remove_const_t<T>>(), shape) {}
  template <typename Other, std::enable_if_t<std::is_convertible_v<Other*, Void*>, int> = 0>
  TensorView(const TensorView<Other>& other)
      : TensorView(other.data, other.type, other.shape, other.strides) {}

  explicit operator bool() const { return shape.rank() > 0; }

  [[nodiscard]] Index size() const {
    std::uint64_t count = shape.rank() > 0 ? 1 : 0;
    for (const Index extent : shape) count *= extent;
    return static_cast<Index>(count);
  }
};

using Tensor = TensorView<const void>;
using MutableTensor = TensorView<void>;

}  // namespace assay
