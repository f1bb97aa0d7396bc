#pragma once

#include <complex>
#include <cstddef>
#include <map>
#include <ranges>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "assay/core/image.h"

namespace assay {

// NumPy's name for `kind` ('b', 'u', 'i', 'f' or 'c') and a size, such as "complex64". Empty for
// any other kind.
std::string type_name(char kind, Index bytes);

template <typename T>
std::string type_name() {
  if constexpr (std::is_arithmetic_v<T>) {
    const char integer = std::is_same_v<T, bool> ? 'b' : std::is_signed_v<T> ? 'i' : 'u';
    return type_name(std::is_floating_point_v<T> ? 'f' : integer, sizeof(T));
  } else {
    static_assert(std::is_same_v<T, std::complex<typename T::value_type>>);
    return type_name('c', sizeof(T));
  }
}

// Values of any type, in row-major order and this machine's byte order.
struct Array {
  std::string type;  // as from `type_name`, or "bfloat16"; anything else is opaque bytes
  std::vector<Index> shape;
  std::vector<std::byte> bytes;

  // A one-dimensional copy.
  template <std::ranges::contiguous_range Values>
  static Array of(const Values& values) {
    const auto raw = std::as_bytes(std::span(values));
    return {type_name<std::ranges::range_value_t<Values>>(),
            {static_cast<Index>(std::ranges::size(values))},
            {raw.begin(), raw.end()}};
  }
};

using Arrays = std::map<std::string, Array>;

}  // namespace assay
