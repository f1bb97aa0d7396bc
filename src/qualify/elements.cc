#include "qualify/elements.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/reject.h"

namespace assay::qualify {

namespace {

template <typename T>
T load(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

long double read_part(ElementType type, const std::byte* bytes) {
  // A double holds every value of the other types.
  if (type == ElementType::int64) return load<std::int64_t>(bytes);
  if (type == ElementType::uint64) return load<std::uint64_t>(bytes);
  if (type == ElementType::longdouble) return load<long double>(bytes);
  return read_scalar(type, bytes, 0);
}

// A float's place in the order of all floats.
template <typename Bits>
long double place_in_order(const std::byte* bytes) {
  const auto bits = load<Bits>(bytes);
  const long double size = bits & std::numeric_limits<Bits>::max();
  return bits < 0 ? -size : size;
}

}  // namespace

Elements::Elements(const Array& array)
    : parts_(kind_of(array.type) == 'c' ? 2 : 1),
      part_type_(parts_ == 2 ? *find_element_type('f', size_of(array.type) / 2) : array.type),
      bytes_(array.bytes.data()) {
  long double count = 1;
  for (const Index length : array.shape) count *= length < 0 ? NAN : 1.0L * length;
  if (count * size_of(array.type) != array.bytes.size()) {
    reject("An array of {} with shape ({}) cannot have {} bytes.", array.type_name(),
           fmt::join(array.shape, ", "), array.bytes.size());
  }
  count_ = static_cast<Index>(count);
}

const std::byte* Elements::part(Index i, Index which) const {
  return bytes_ + (i * parts_ + which) * size_of(part_type_);
}

bool Elements::has_steps() const {
  return part_type_ == ElementType::bfloat16 ||
         (kind_of(part_type_) == 'f' && part_type_ != ElementType::longdouble);
}

Value Elements::operator[](Index i) const {
  return {read_part(part_type_, part(i, 0)), parts_ == 2 ? read_part(part_type_, part(i, 1)) : 0};
}

std::string Elements::text(Index i) const {
  const Value value = (*this)[i];
  const int digits = !has_steps() ? 21 : size_of(part_type_) <= 4 ? 9 : 17;
  const std::string real = fmt::format("{:.{}g}", value.real(), digits);
  return parts_ == 1 ? real : fmt::format("{}{:+.{}g}i", real, value.imag(), digits);
}

bool Elements::same_bits(const Elements& other, Index i) const {
  // The x87's long double has ten bytes of value, and then padding.
  const bool padded = size_of(part_type_) > 8 && std::numeric_limits<long double>::digits == 64;
  for (Index which = 0; which < parts_; ++which) {
    if (std::memcmp(part(i, which), other.part(i, which), padded ? 10 : size_of(part_type_)) != 0)
      return false;
  }
  return true;
}

long double Elements::steps_from(const Elements& other, Index i) const {
  if (!has_steps()) return INFINITY;
  const Index size = size_of(part_type_);
  const auto place = size == 2   ? place_in_order<std::int16_t>
                     : size == 4 ? place_in_order<std::int32_t>
                                 : place_in_order<std::int64_t>;
  long double steps = 0;
  for (Index which = 0; which < parts_; ++which) {
    steps = std::max(steps, std::abs(place(part(i, which)) - place(other.part(i, which))));
  }
  return steps;
}

}  // namespace assay::qualify
