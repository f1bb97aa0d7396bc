#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <array>
#include <optional>
#include <string>

#include "assay/core/tensor.h"

namespace assay::python {

namespace nb = nanobind;

// Views the arrays of one call without copying them, and keeps them alive. Each is a NumPy array, a
// DLPack capsule or None.
class Tensors {
 public:
  explicit Tensors(bool on_gpu) : on_gpu_(on_gpu) {}

  Tensor in(const char* name, nb::handle value) { return view<nb::ndarray<nb::ro>>(name, value); }

  MutableTensor out(const char* name, nb::handle value) {
    const Tensor tensor = view<nb::ndarray<>>(name, value);
    return {const_cast<void*>(tensor.data), tensor.type, tensor.shape, tensor.strides};
  }

 private:
  static std::optional<ElementType> find_type(nb::dlpack::dtype type) {
    constexpr auto kFloat = static_cast<std::uint8_t>(nb::dlpack::dtype_code::Float);
    constexpr auto kBfloat = static_cast<std::uint8_t>(nb::dlpack::dtype_code::Bfloat);
    if (type == nb::dtype<float>()) return ElementType::float32;
    if (type == nb::dlpack::dtype{kBfloat, 16, 1}) return ElementType::bfloat16;
    if (type == nb::dlpack::dtype{kFloat, 16, 1}) return ElementType::float16;
    if (type == nb::dtype<double>()) return ElementType::float64;
    if (type == nb::dtype<std::int32_t>()) return ElementType::int32;
    if (type == nb::dtype<std::int64_t>()) return ElementType::int64;
    if (type == nb::dtype<std::uint8_t>() || type == nb::dtype<bool>()) return ElementType::uint8;
    return std::nullopt;
  }

  template <typename Imported>
  Tensor view(const char* name, nb::handle value) {
    if (value.is_none()) return {};
    Imported array;
    std::optional<ElementType> type;
    if (nb::try_cast(value, array, false)) {
      type = find_type(array.dtype());
    } else if (nb::str(nb::getattr(value, "dtype", nb::none())).equal(nb::str("bfloat16")) &&
               nb::try_cast(value.attr("view")("uint16"), array, false)) {
      type = ElementType::bfloat16;  // ml_dtypes's, which neither DLPack nor a buffer carries
    }
    if (!type) {
      throw InputError(std::string(name) + " has a type, byte order or strides that assay cannot " +
                       (Imported::ReadOnly ? "read." : "write, or is read-only."));
    }
    // On CUDA the kernels ask the driver whether they can reach it.
    if (!on_gpu_ && array.device_type() != nb::device::cpu::value) {
      throw InputError(std::string(name) + " must be on the CPU, unless the device is 'cuda'.");
    }
    if (array.ndim() == 0 || array.ndim() > Extents::kMaxRank) {
      throw InputError(std::string(name) + " cannot have " + std::to_string(array.ndim()) +
                       " axes.");
    }
    Tensor tensor(array.data(), *type, {}, {});
    for (std::size_t axis = 0; axis < array.ndim(); ++axis) {
      tensor.shape.push_back(static_cast<Index>(array.shape(axis)));
      tensor.strides.push_back(array.stride(axis));
    }
    held_.at(count_++) = nb::ndarray<nb::ro>(array);
    return tensor;
  }

  std::array<nb::ndarray<nb::ro>, 24> held_;
  std::size_t count_ = 0;
  bool on_gpu_;
};

}  // namespace assay::python
