#include "core/byte_order.h"

#include <algorithm>
#include <bit>

#include "core/reject.h"
#include "core/text.h"

namespace assay {
namespace {

template <int kSize>
void swap_bytes(std::byte* elements, Index count) {
  for (Index i = 0; i < count; ++i) {
    for (int j = 0; j < kSize / 2; ++j)
      std::swap(elements[kSize * i + j], elements[kSize * i + kSize - 1 - j]);
  }
}

}  // namespace

StoredType StoredType::parse(std::string_view text) {
  constexpr char kForeignOrder = std::endian::native == std::endian::little ? '>' : '<';
  if (text.size() >= 3) {
    const Index bytes = parse_number<Index>(text.substr(2)).value_or(0);
    const auto type = find_element_type(text[1] == 'b' ? 'u' : text[1], bytes);
    if (type && holds_counts(*type)) return {*type, text[0] == kForeignOrder};
  }
  reject("Counts must be integers or real floats, but their type is '{}'.", text);
}

void StoredType::make_native(std::byte* elements, Index count) const {
  if (!swapped) return;
  const Index size = size_of(type);
  // A fixed size lets the compiler use vectors.
  if (size == 1) return;
  if (size == 2) return swap_bytes<2>(elements, count);
  if (size == 4) return swap_bytes<4>(elements, count);
  for (Index i = 0; i < count; ++i) std::reverse(elements + i * size, elements + (i + 1) * size);
}

}  // namespace assay
