#include "assay/core/element_type.h"

#include <cstring>

#include "core/elements.h"

namespace assay {
namespace {

// Calls use(null) with a pointer to the C++ type that `type` names.
template <typename Use>
auto visit_real(ElementType type, const Use& use) {
  if (type == ElementType::bfloat16) return use(static_cast<const Eigen::bfloat16*>(nullptr));
  return visit_elements(nullptr, type == ElementType::boolean ? ElementType::uint8 : type, use);
}

}  // namespace

std::optional<ElementType> find_element_type(std::string_view name) {
  for (std::size_t i = 0; i < kElementTraits.size(); ++i) {
    if (kElementTraits[i].name == name) return static_cast<ElementType>(i);
  }
  if (name == "float128") return find_element_type('f', 16);
  if (name == "complex256") return find_element_type('c', 32);
  return std::nullopt;
}

double read_scalar(ElementType type, const void* data, Index index) {
  return visit_real(type, [&]<typename T>(const T*) {
    T value{};
    std::memcpy(static_cast<void*>(&value),
                static_cast<const std::byte*>(data) + index * size_of(type), sizeof(T));
    return static_cast<double>(value);
  });
}

void write_scalar(ElementType type, void* data, Index index, double value) {
  visit_real(type, [&]<typename T>(const T*) {
    const auto rounded = static_cast<T>(value);
    std::memcpy(static_cast<std::byte*>(data) + index * size_of(type), &rounded, sizeof(T));
  });
}

}  // namespace assay
