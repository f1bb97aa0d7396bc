// Products of a few rows with a matrix, which is read once, where it lies, at the speed of memory.
#include "ple/cpu/kernels.h"
#include "ple/cpu/rows.h"
#include "ple/indices.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ple/cpu/linear.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "ple/cpu/blocks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ple::cpu::HWY_NAMESPACE {

// A tile's sums fill most of the registers, of which AVX2 has half as many.
inline constexpr int kTileInputs = HWY_TARGET == HWY_AVX2 ? 3 : 4;
inline constexpr int kTileOutputs = HWY_TARGET == HWY_AVX2 ? 4 : 6;

// The next tile's weights, which each pass over this tile's fetches a share of.
struct WeightsAhead {
  const char* next;
  Index bytes_a_step;
};

template <typename W>
struct LinearTile {
  const Linear& x;
  const W* weights[kTileOutputs];
  Index first_output;
  Index outputs;

  template <int kInputs>
  HWY_NOINLINE void multiply(Index first_row, WeightsAhead& ahead) const {
    const Index width = x.inputs.shape[1];
    const float* inputs[kInputs];
    Vector sums[kInputs][kTileOutputs];
    for (int i = 0; i < kInputs; ++i) {
      inputs[i] = row<float>(x.inputs, first_row + i);
      for (Vector& sum : sums[i]) sum = hn::Zero(kFloats);
    }
    const auto add = [&](const auto& load) ASSAY_INLINED {
      Vector given[kInputs];
#pragma GCC unroll 4
      for (int i = 0; i < kInputs; ++i) given[i] = load(inputs[i]);
#pragma GCC unroll 6
      for (int o = 0; o < kTileOutputs; ++o) {
        const Vector weight = load(weights[o]);
#pragma GCC unroll 4
        for (int i = 0; i < kInputs; ++i) sums[i][o] = hn::MulAdd(given[i], weight, sums[i][o]);
      }
    };
    const Index whole = width - width % kLanes;
    const char* next = ahead.next;
    const Index stride = ahead.bytes_a_step;
    for (Index k = 0; k < whole; k += kLanes, next += stride) {
      for (Index byte = 0; byte < stride; byte += 64) __builtin_prefetch(next + byte, 0, 2);
      add([&](const auto* from) ASSAY_INLINED { return storage::load(from + k); });
    }
    ahead.next = next;
    if (whole < width) {
      add([&](const auto* from)
              ASSAY_INLINED { return storage::load_first(from + whole, width - whole); });
    }
#pragma GCC unroll 4
    for (int i = 0; i < kInputs; ++i) {
      float totals[kTileOutputs];
#pragma GCC unroll 6
      for (int o = 0; o < kTileOutputs; ++o)
        totals[o] = hn::GetLane(hn::SumOfLanes(kFloats, sums[i][o]));
      std::copy_n(totals, outputs, cached_row<float>(x.outputs, first_row + i).data + first_output);
    }
  }

  template <int kInputs = kTileInputs>
  HWY_INLINE void multiply_rows(Index first, Index end, WeightsAhead& ahead) const {
    for (; first + kInputs <= end; first += kInputs) multiply<kInputs>(first, ahead);
    if constexpr (kInputs > 1) multiply_rows<kInputs - 1>(first, end, ahead);
  }
};

template <typename W>
void linear_tiles_of(const Linear& x, Index first_tile, Index end_tile) {
  const Index rows = x.inputs.shape[0];
  const auto matrix_of = [&](Index m) { return x.choices ? index_at(x.choices, m) : 0; };
  for (Index first = 0, end = 0; first < rows; first = end) {
    const Index matrix = matrix_of(first);
    while (end < rows && matrix_of(end) == matrix) ++end;
    const Index passes = divide_up(end - first, kTileInputs);
    for (Index t = first_tile; t < end_tile; ++t) {
      LinearTile<W> tile{x, {}, t * kTileOutputs, kTileOutputs};
      tile.outputs = std::min<Index>(kTileOutputs, x.weights.shape[1] - tile.first_output);
      for (Index o = 0; o < kTileOutputs; ++o)
        tile.weights[o] =
            row<W>(x.weights, matrix, tile.first_output + std::min(o, tile.outputs - 1));
      WeightsAhead ahead{
          reinterpret_cast<const char*>(tile.weights[tile.outputs - 1] + x.weights.shape[2]),
          t + 1 < end_tile ? divide_up(Index{sizeof(W)} * kTileOutputs * kLanes, passes) : 0};
      tile.multiply_rows(first, end, ahead);
    }
  }
}

void linear_tiles(const Linear& x, const Threads& threads) {
  const auto multiply = x.weights.type == ElementType::float32   ? linear_tiles_of<float>
                        : x.weights.type == ElementType::float16 ? linear_tiles_of<Float16>
                                                                 : linear_tiles_of<BFloat16>;
  // Few long runs, since each reads all the inputs.
  const Index bytes = kTileOutputs * x.weights.shape[2] * divide_up(x.inputs.shape[0], 16);
  Runs(divide_up(x.weights.shape[1], kTileOutputs), bytes, threads, 2)
      .for_each([&](Index first, Index end) { multiply(x, first, end); });
}

}  // namespace assay::ple::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::ple::cpu {

HWY_EXPORT(linear_tiles);

void linear(const Linear& x, const Shape&, const Threads& threads) {
  HWY_DYNAMIC_DISPATCH(linear_tiles)(x, threads);
}

}  // namespace assay::ple::cpu
#endif
