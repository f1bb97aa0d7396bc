#pragma once

#include <Eigen/Core>

#include "assay/core/element_type.h"
#include "core/reject.h"

namespace assay {

// Calls use(values) with `bytes` as a pointer to their own type, which `holds_counts`.
template <typename Use>
auto visit_elements(const std::byte* bytes, ElementType type, const Use& use) {
  switch (type) {
    case ElementType::uint8:
      return use(reinterpret_cast<const std::uint8_t*>(bytes));
    case ElementType::uint16:
      return use(reinterpret_cast<const std::uint16_t*>(bytes));
    case ElementType::uint32:
      return use(reinterpret_cast<const std::uint32_t*>(bytes));
    case ElementType::uint64:
      return use(reinterpret_cast<const std::uint64_t*>(bytes));
    case ElementType::int8:
      return use(reinterpret_cast<const std::int8_t*>(bytes));
    case ElementType::int16:
      return use(reinterpret_cast<const std::int16_t*>(bytes));
    case ElementType::int32:
      return use(reinterpret_cast<const std::int32_t*>(bytes));
    case ElementType::int64:
      return use(reinterpret_cast<const std::int64_t*>(bytes));
    case ElementType::float16:
      return use(reinterpret_cast<const Eigen::half*>(bytes));
    case ElementType::float32:
      return use(reinterpret_cast<const float*>(bytes));
    case ElementType::float64:
      return use(reinterpret_cast<const double*>(bytes));
    case ElementType::longdouble:
      return use(reinterpret_cast<const long double*>(bytes));
    default:
      reject("Values of type {} are not plain real numbers.", name_of(type));
  }
}

}  // namespace assay
