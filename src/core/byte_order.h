#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "assay/core/element_type.h"

namespace assay {

// An element type with the byte order in which it is stored.
struct StoredType {
  ElementType type;
  bool swapped;

  // Parses NumPy's notation, such as "<u2", for a type of counts. Booleans are read as uint8.
  static StoredType parse(std::string_view text);

  void make_native(std::byte* elements, Index count) const;
};

inline Index read_big_endian(std::span<const std::uint8_t> bytes) {
  std::uint64_t value = 0;
  for (const std::uint8_t byte : bytes) value = value << 8 | byte;
  return static_cast<Index>(value);
}

inline void write_big_endian(Index value, std::span<std::uint8_t> bytes) {
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte, value >>= 8) *byte = value & 0xFF;
}

}  // namespace assay
