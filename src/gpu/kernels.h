#pragma once

#include "gpu/view.h"

namespace assay::gpu {

// Uses each of a block's phases, and the conversions that differ between the host and the GPU.
struct Probe {
  static constexpr int kThreads = 96;
  struct Shared {
    float values[kThreads];
  };

  float* result;

  static ASSAY_ANYWHERE float term(int i) {
    const ElementType type = i % 2 == 0 ? ElementType::float16 : ElementType::bfloat16;
    return widen(type, narrow(type, 0.37F * static_cast<float>(i))) +
           phasor(static_cast<float>(i) / 7).imag;
  }

  template <typename Block>
  ASSAY_ANYWHERE void operator()(const Block& block, Shared& shared) const {
    block.each([&](int i) { shared.values[i] = term(i); });
    block.in_one_warp(2, [&](int step, int lane) {
      shared.values[(step + 1) * kWarp + lane] += shared.values[step * kWarp + kWarp - 1 - lane];
    });
    const float sum =
        block.sum([&](int i) { return i < kWarp ? shared.values[2 * kWarp + i] : 0.0F; });
    block.each([&](int i) {
      if (i == kThreads - 1) *result = sum;
    });
  }
};

using Kernels = List<Probe>;

}  // namespace assay::gpu
