#include "assay/core/tensor.h"

#include <Eigen/Core>

namespace assay {
namespace {

// Calls `use` with a value of the C++ type that `type` names.
template <typename Use>
auto with_type(Scalar type, const Use& use) {
  switch (type) {
    case Scalar::float32:
      return use(float{});
    case Scalar::float64:
      return use(double{});
    case Scalar::float16:
      return use(Eigen::half{});
    case Scalar::bfloat16:
      return use(Eigen::bfloat16{});
    case Scalar::int32:
      return use(std::int32_t{});
    case Scalar::int64:
      return use(std::int64_t{});
    case Scalar::uint8:
      break;
  }
  return use(std::uint8_t{});
}

}  // namespace

std::string_view name_of(Scalar type) {
  constexpr std::array kNames{"float32", "float64", "float16", "bfloat16",
                              "int32",   "int64",   "uint8"};
  return kNames[static_cast<int>(type)];
}

double read_scalar(Scalar type, const void* data, Index index) {
  return with_type(type, [&]<typename T>(T value) {
    std::memcpy(static_cast<void*>(&value), static_cast<const T*>(data) + index, sizeof(T));
    return static_cast<double>(value);
  });
}

void write_scalar(Scalar type, void* data, Index index, double value) {
  with_type(type, [&]<typename T>(T) {
    const auto rounded = static_cast<T>(value);
    std::memcpy(static_cast<std::byte*>(data) + index * sizeof(T), &rounded, sizeof(T));
  });
}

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
