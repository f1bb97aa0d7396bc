#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "assay/core/element_type.h"

namespace assay {

// Values of any type, in row-major order and this machine's byte order.
struct Array {
  ElementType type = ElementType::bytes;
  std::vector<Index> shape;
  std::vector<std::byte> bytes;
  std::string bytes_of = {};  // the maker's name for values that are not numbers, if it has one

  [[nodiscard]] std::string_view type_name() const {
    return bytes_of.empty() ? name_of(type) : bytes_of;
  }

  // A one-dimensional copy of a contiguous range.
  template <typename Values>
  static Array of(const Values& values) {
    const std::span all(values);
    const auto raw = std::as_bytes(all);
    return {element_type_of<typename decltype(all)::value_type>(),
            {std::ssize(all)},
            {raw.begin(), raw.end()}};
  }
};

using Arrays = std::map<std::string, Array>;

}  // namespace assay
