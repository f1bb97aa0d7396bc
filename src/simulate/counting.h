#pragma once

#include <cstdint>
#include <span>

#include "assay/core/image.h"

namespace assay::simulate {

// Poisson counts whose means are `electrons` times each share. They depend only on the arguments.
// A count saturates one below its type's top value, which flags a bad pixel.
template <typename Count>
void draw_counts(std::span<const float> shares, double electrons, std::uint64_t seed, Index frame,
                 std::byte* out);

}  // namespace assay::simulate
