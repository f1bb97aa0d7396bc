#pragma once

#include <cstddef>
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

}  // namespace assay
