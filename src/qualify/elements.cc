#include "qualify/elements.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/reject.h"

namespace assay::qualify {

struct Elements::Type {
  std::string name;
  Index bytes;  // of one part
  Index parts;
  long double (*read)(const std::byte*);
  long double (*rank)(const std::byte*);  // a float's place in the order of all floats
};

namespace {

template <typename T>
T load(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

template <typename T>
long double read(const std::byte* bytes) {
  return load<T>(bytes);
}

long double read_bfloat16(const std::byte* bytes) {
  return std::bit_cast<float>(std::uint32_t{load<std::uint16_t>(bytes)} << 16);
}

long double read_float16(const std::byte* bytes) {
  const int bits = load<std::uint16_t>(bytes);
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  double size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 == 0 ? size : -size;
}

template <typename Bits>
long double rank(const std::byte* bytes) {
  const auto bits = load<Bits>(bytes);
  const long double size = bits & std::numeric_limits<Bits>::max();
  return bits < 0 ? -size : size;
}

template <typename T>
Elements::Type integer() {
  return {type_name<T>(), sizeof(T), 1, read<T>, nullptr};
}

const Elements::Type* find_type(const Array& array) {
  constexpr Index kLong = sizeof(long double);
  static const std::vector<Elements::Type> kTypes{
      {"bool", 1, 1, read<std::uint8_t>, nullptr},
      integer<std::uint8_t>(),
      integer<std::uint16_t>(),
      integer<std::uint32_t>(),
      integer<std::uint64_t>(),
      integer<std::int8_t>(),
      integer<std::int16_t>(),
      integer<std::int32_t>(),
      integer<std::int64_t>(),
      {"float16", 2, 1, read_float16, rank<std::int16_t>},
      {"bfloat16", 2, 1, read_bfloat16, rank<std::int16_t>},
      {"float32", 4, 1, read<float>, rank<std::int32_t>},
      {"float64", 8, 1, read<double>, rank<std::int64_t>},
      {"complex64", 4, 2, read<float>, rank<std::int32_t>},
      {"complex128", 8, 2, read<double>, rank<std::int64_t>},
      {type_name('f', kLong), kLong, 1, read<long double>, nullptr},
      {type_name('c', 2 * kLong), kLong, 2, read<long double>, nullptr}};
  const auto found = std::ranges::find(kTypes, array.type, &Elements::Type::name);
  return found == kTypes.end() ? nullptr : &*found;
}

}  // namespace

bool Elements::readable(const Array& array) { return find_type(array) != nullptr; }

Elements::Elements(const Array& array) : type_(find_type(array)), bytes_(array.bytes.data()) {
  long double count = 1;
  for (const Index length : array.shape) count *= length < 0 ? NAN : 1.0L * length;
  if (count * type_->bytes * type_->parts != array.bytes.size()) {
    reject("An array of {} with shape ({}) cannot have {} bytes.", array.type,
           fmt::join(array.shape, ", "), array.bytes.size());
  }
  count_ = static_cast<Index>(count);
}

const std::byte* Elements::part(Index i, Index which) const {
  return bytes_ + (i * type_->parts + which) * type_->bytes;
}

Value Elements::operator[](Index i) const {
  return {type_->read(part(i, 0)), type_->parts == 2 ? type_->read(part(i, 1)) : 0};
}

std::string Elements::text(Index i) const {
  const Value value = (*this)[i];
  const int digits = type_->rank == nullptr ? 21 : type_->bytes <= 4 ? 9 : 17;
  const std::string real = fmt::format("{:.{}g}", value.real(), digits);
  return type_->parts == 1 ? real : fmt::format("{}{:+.{}g}i", real, value.imag(), digits);
}

bool Elements::same_bits(const Elements& other, Index i) const {
  // The x87's long double has ten bytes of value, and then padding.
  const bool padded = type_->bytes > 8 && std::numeric_limits<long double>::digits == 64;
  for (Index which = 0; which < type_->parts; ++which) {
    if (std::memcmp(part(i, which), other.part(i, which), padded ? 10 : type_->bytes) != 0)
      return false;
  }
  return true;
}

long double Elements::steps_from(const Elements& other, Index i) const {
  if (type_->rank == nullptr) return INFINITY;
  long double steps = 0;
  for (Index which = 0; which < type_->parts; ++which) {
    steps =
        std::max(steps, std::abs(type_->rank(part(i, which)) - type_->rank(other.part(i, which))));
  }
  return steps;
}

}  // namespace assay::qualify
