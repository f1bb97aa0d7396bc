#pragma once

#include <string_view>

#include "assay/core/execution.h"

namespace assay::qualify {

// The best that this machine did, with every thread of `Execution` at work.
struct Limits {
  double copy_bytes_per_s = 0;  // read plus written, in buffers far larger than the cache
  double float32_flops = 0;     // a multiply-add counts as two
  double float64_flops = 0;
  int threads = 0;
};

Limits measure_limits(const Execution& execution = {});

// Copies with streaming stores, as `measure_limits` does. On a noisy machine, pair a kernel with a
// copy of its bytes. Both buffers must be aligned to 64 bytes, and `bytes` a multiple of that.
void copy_past_cache(const void* from, void* to, std::int64_t bytes, const Execution& = {});

// What one run of a kernel has to do.
struct Demand {
  double bytes = 0;
  double float32_flops = 0;
  double float64_flops = 0;
};

struct Utilisation {
  std::string_view limit;  // "copy" or "FMA": the one that needs longer for the demand
  double fraction;         // that time over the time taken
};

Utilisation utilisation(const Limits& limits, const Demand& demand, double seconds);

}  // namespace assay::qualify
