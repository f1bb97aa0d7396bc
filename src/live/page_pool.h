#pragma once

#include <memory>

#include "assay/core/image.h"

namespace assay::live {

inline constexpr Index kPageBytes = Index{2} << 20;

// At least kPageBytes. A few freed pages are used again, since the system takes longer to clear a
// fresh one than its frames take to decode.
std::shared_ptr<std::uint8_t[]> take_page(Index bytes);

}  // namespace assay::live
