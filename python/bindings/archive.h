#pragma once

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include <utility>
#include <vector>

#include "assay/core/archive.h"
#include "shared.h"

// An Archive crosses as its JSON and a dict of arrays.
namespace assay::python {

using Numpy = nb::ndarray<nb::numpy>;
using Packed = std::pair<std::string,
                         std::map<std::string, nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>>>;

// An array that owns `values`.
template <typename Element, typename T>
Numpy to_numpy(std::vector<T> values, const std::vector<Index>& shape) {
  auto owned = std::make_unique<std::vector<T>>(std::move(values));
  void* data = owned->data();
  const nb::capsule owner(owned.release(),
                          [](void* held) noexcept { delete static_cast<std::vector<T>*>(held); });
  const std::vector<std::size_t> sizes(shape.begin(), shape.end());
  return {data, sizes.size(), sizes.data(), owner, nullptr, nb::dtype<Element>()};
}

inline Numpy to_numpy(std::vector<double> values) {
  const Index size = std::ssize(values);
  return to_numpy<double>(std::move(values), {size});
}

inline Numpy to_numpy(Image<double> matrix) {
  return to_numpy<double>(std::move(matrix.values), {matrix.shape.rows, matrix.shape.columns});
}

// Runs `work` without the GIL.
template <typename Work>
auto released(const Work& work) {
  const Unlocked unlocked;
  return work();
}

inline Archive from_python(const Packed& packed) {
  Archive archive{packed.first, {}};
  for (const auto& [name, array] : packed.second) {
    const bool flags = array.dtype() == nb::dtype<std::uint8_t>();
    if (!flags && array.dtype() != nb::dtype<double>())
      throw nb::type_error("A model holds float64 and uint8.");
    const auto* bytes = static_cast<const std::byte*>(array.data());
    archive.arrays[name] = {flags ? ElementType::uint8 : ElementType::float64,
                            {array.shape_ptr(), array.shape_ptr() + array.ndim()},
                            {bytes, bytes + array.nbytes()}};
  }
  return archive;
}

inline std::pair<std::string, std::map<std::string, Numpy>> to_python(Archive archive) {
  std::map<std::string, Numpy> arrays;
  for (auto& [name, array] : archive.arrays) {
    if (array.type == ElementType::uint8)
      arrays[name] = to_numpy<std::uint8_t>(std::move(array.bytes), array.shape);
    if (array.type == ElementType::float64)
      arrays[name] = to_numpy<double>(std::move(array.bytes), array.shape);
  }
  return {std::move(archive.json), std::move(arrays)};
}

}  // namespace assay::python
