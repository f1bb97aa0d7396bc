#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <type_traits>

#include "assay/core/error.h"
#include "assay/core/image.h"

namespace assay {

enum class Scalar { float32, float64, float16, bfloat16, int32, int64, uint8 };

struct Float16 {
  std::uint16_t bits;
};
struct BFloat16 {
  std::uint16_t bits;
};

constexpr Scalar scalar_of(const float*) { return Scalar::float32; }
constexpr Scalar scalar_of(const double*) { return Scalar::float64; }
constexpr Scalar scalar_of(const Float16*) { return Scalar::float16; }
constexpr Scalar scalar_of(const BFloat16*) { return Scalar::bfloat16; }
constexpr Scalar scalar_of(const std::int32_t*) { return Scalar::int32; }
constexpr Scalar scalar_of(const std::int64_t*) { return Scalar::int64; }
constexpr Scalar scalar_of(const std::uint8_t*) { return Scalar::uint8; }

constexpr Index size_of(Scalar type) {
  constexpr std::array<Index, 7> kBytes{4, 8, 2, 2, 4, 8, 1};
  return kBytes[static_cast<int>(type)];
}

std::string_view name_of(Scalar type);  // NumPy's name

// One element of an array of any type. Writing rounds to nearest, ties to even.
double read_scalar(Scalar type, const void* data, Index index);
void write_scalar(Scalar type, void* data, Index index, double value);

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
  Scalar type = Scalar::float32;
  Extents shape;
  Extents strides;  // in elements

  TensorView() = default;
  TensorView(Void* data, Scalar type, const Extents& shape, const Extents& strides)
      : data(data), type(type), shape(shape), strides(strides) {}
  TensorView(Void* data, Scalar type, const Extents& shape)
      : TensorView(data, type, shape, dense_strides(shape)) {}
  template <typename T>
  TensorView(T* values, const Extents& shape) : TensorView(values, scalar_of(values), shape) {}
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
