#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "assay/core/image.h"

namespace assay {

// What frames, tensors and arrays hold. Each function says which of these it takes.
enum class ElementType {
  uint8,
  uint16,
  uint32,
  uint64,
  int8,
  int16,
  int32,
  int64,
  float16,
  float32,
  float64,
  longdouble,
  bfloat16,
  boolean,
  complex64,
  complex128,
  clongdouble,
  bytes  // anything that is not a number
};

struct Float16 {
  std::uint16_t bits;
};
struct BFloat16 {
  std::uint16_t bits;
};

struct ElementTraits {
  std::string_view name;  // NumPy's
  char kind;              // NumPy's letter: 'u', 'i', 'f', 'b' or 'c', and otherwise 'V'
  Index bytes;
};

// In the order of ElementType.
inline constexpr std::array<ElementTraits, 18> kElementTraits{{
    {"uint8", 'u', 1},
    {"uint16", 'u', 2},
    {"uint32", 'u', 4},
    {"uint64", 'u', 8},
    {"int8", 'i', 1},
    {"int16", 'i', 2},
    {"int32", 'i', 4},
    {"int64", 'i', 8},
    {"float16", 'f', 2},
    {"float32", 'f', 4},
    {"float64", 'f', 8},
    {"longdouble", 'f', sizeof(long double)},
    {"bfloat16", 'V', 2},
    {"bool", 'b', 1},
    {"complex64", 'c', 8},
    {"complex128", 'c', 16},
    {"clongdouble", 'c', 2 * sizeof(long double)},
    {"bytes", 'V', 1},
}};

constexpr std::string_view name_of(ElementType type) {
  return kElementTraits[static_cast<int>(type)].name;
}
constexpr char kind_of(ElementType type) { return kElementTraits[static_cast<int>(type)].kind; }
constexpr Index size_of(ElementType type) { return kElementTraits[static_cast<int>(type)].bytes; }

// The types that frames may hold: NumPy's integers and real floats.
constexpr bool holds_counts(ElementType type) {
  return kind_of(type) == 'u' || kind_of(type) == 'i' || kind_of(type) == 'f';
}

constexpr std::optional<ElementType> find_element_type(char kind, Index bytes) {
  for (std::size_t i = 0; i < kElementTraits.size() && kind != 'V'; ++i) {
    if (kElementTraits[i].kind == kind && kElementTraits[i].bytes == bytes)
      return static_cast<ElementType>(i);
  }
  return std::nullopt;
}

// Also takes NumPy's other names for long doubles, such as "float128".
std::optional<ElementType> find_element_type(std::string_view name);

// T is arithmetic, a std::complex, Float16 or BFloat16.
template <typename T>
constexpr ElementType element_type_of() {
  if constexpr (std::is_same_v<T, Float16>) {
    return ElementType::float16;
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return ElementType::bfloat16;
  } else if constexpr (std::is_same_v<T, bool>) {
    return ElementType::boolean;
  } else if constexpr (std::is_integral_v<T>) {
    return *find_element_type(std::is_signed_v<T> ? 'i' : 'u', sizeof(T));
  } else if constexpr (std::is_floating_point_v<T>) {
    return *find_element_type('f', sizeof(T));
  } else {
    static_assert(std::is_floating_point_v<decltype(T().imag())>);
    return *find_element_type('c', sizeof(T));
  }
}

// One element of an array of real numbers or booleans. Writing rounds a float to nearest, ties to
// even.
double read_scalar(ElementType type, const void* data, Index index);
void write_scalar(ElementType type, void* data, Index index, double value);

}  // namespace assay
