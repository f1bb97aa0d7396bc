#pragma once

#include <cstdint>

#include "assay/core/image.h"

// The bitshuffle transform. `count` elements of `size` bytes become 8 * size planes of count / 8
// bytes, lowest bit first; element i is bit i % 8 of byte i / 8 in each. `count` is a multiple
// of 8.
namespace assay::io {

void to_bit_planes(const std::uint8_t* elements, Index count, Index size, std::uint8_t* planes);
void from_bit_planes(const std::uint8_t* planes, Index count, Index size, std::uint8_t* elements);

}  // namespace assay::io
