#pragma once

#include <complex>
#include <string>

#include "assay/core/array.h"

namespace assay::qualify {

// Wide enough for every 64-bit integer and every float.
using Value = std::complex<long double>;

// Reads the numbers in an Array, whatever their type. The array must outlive it.
class Elements {
 public:
  static bool readable(const Array& array) { return array.type != ElementType::bytes; }

  // Throws InputError if the bytes do not fill the shape.
  explicit Elements(const Array& array);

  [[nodiscard]] Index count() const { return count_; }
  Value operator[](Index i) const;
  [[nodiscard]] std::string text(Index i) const;

  // These two need `other` to have the same type.
  [[nodiscard]] bool same_bits(const Elements& other, Index i) const;
  // How many representable values apart two unequal elements are: infinite for integers.
  [[nodiscard]] long double steps_from(const Elements& other, Index i) const;

 private:
  [[nodiscard]] const std::byte* part(Index i, Index which) const;
  [[nodiscard]] bool has_steps() const;

  Index parts_;
  ElementType part_type_;
  const std::byte* bytes_;
  Index count_ = 1;
};

}  // namespace assay::qualify
