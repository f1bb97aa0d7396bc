#pragma once

#include "density/cuda/backward.h"
#include "density/cuda/forward.h"

namespace assay::density::cuda {

// Where the i-th of all the steps' slots starts, in a tensor with `each` values for a slot.
ASSAY_ANYWHERE Index slot_offset(const Chains& chains, const View& x, Index i, Index each) {
  const Index row = i / chains.slots;
  return x.offset(row / chains.steps, row % chains.steps) + i % chains.slots * each;
}

template <int kN>
struct Build {
  Chains chains;
  View controls;
  View a;
  View c;

  ASSAY_ANYWHERE void operator()(Index i) const {
    const Channel<kN> channel(controls, slot_offset(chains, controls, i, Channel<kN>::kControls),
                              chains.purity_floor);
    channel.a().store(a, i * Matrix<kN>::kFloats);
    channel.c().store(c, i * Matrix<kN>::kFloats);
  }
};

template <int kN>
struct BuildBackward {
  Chains chains;
  View controls;
  View grad_a;
  View grad_c;
  View grad_controls;

  ASSAY_ANYWHERE void operator()(Index i) const {
    const auto load = [&](const View& x) {
      return Matrix<kN>::load(x, slot_offset(chains, x, i, Matrix<kN>::kFloats));
    };
    Channel<kN>(controls, slot_offset(chains, controls, i, Channel<kN>::kControls),
                chains.purity_floor)
        .backward(load(grad_a), load(grad_c), grad_controls, i * Channel<kN>::kControls);
  }
};

// Copies rows of `columns` values to a dense table, and adds any `bias` to each.
struct CopyRows {
  View from;
  Index steps;
  Index columns;
  View bias;
  View to;

  ASSAY_ANYWHERE void operator()(Index i) const {
    const Index row = i / columns;
    const float value = from.number(from.offset(row / steps, row % steps) + i % columns);
    to.set_number(i, bias.present ? value + bias.number(i % columns) : value);
  }
};

// A block adds up a warp's width of columns.
struct SumColumns {
  static constexpr int kThreads = 512;
  struct Shared {
    float sums[kThreads];
  };

  View from;
  Index steps;
  Index rows;
  Index columns;
  View sums;

  template <typename Block>
  ASSAY_ANYWHERE void operator()(const Block& block, Shared& shared) const {
    const Index first = block.index * gpu::kWarp;
    block.each([&](int thread) {
      const Index column = first + thread % gpu::kWarp;
      float sum = 0;
      for (Index row = thread / gpu::kWarp; row < rows && column < columns;
           row += kThreads / gpu::kWarp)
        sum += from.number(from.offset(row / steps, row % steps) + column);
      shared.sums[thread] = sum;
    });
    block.each([&](int thread) {
      if (thread >= gpu::kWarp || first + thread >= columns) return;
      float sum = 0;
      for (int i = thread; i < kThreads; i += gpu::kWarp) sum += shared.sums[i];
      sums.set_number(first + thread, sum);
    });
  }
};

template <int... kN>
using KernelsOf = gpu::List<Forward<kN, false>..., Forward<kN, true>..., Backward<kN, false>...,
                            Backward<kN, true>..., gpu::ForEach<Build<kN>>...,
                            gpu::ForEach<BuildBackward<kN>>..., gpu::ForEach<CopyRows>, SumColumns>;
using Kernels = KernelsOf<2, 3, 4>;

}  // namespace assay::density::cuda
