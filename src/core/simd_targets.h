#pragma once

#include <hwy/targets.h>

#include <cstdint>
#include <vector>

namespace assay {

// The instruction sets that kernels are compiled for and that this processor has, best first.
inline std::vector<std::int64_t> simd_targets() {
  // Highway 1.0 denies NEON to a processor without AES, though a lone target runs there unasked.
  if constexpr ((HWY_TARGETS & (HWY_TARGETS - 1)) == 0) return {HWY_TARGETS};
  return hwy::SupportedAndGeneratedTargets();
}

}  // namespace assay
