// Rows are walked in blocks of 32 columns, whatever the vectors' width. That fixes the order of
// every sum, and a block of bfloat16 is one cache line.
#if defined(ASSAY_PLE_BLOCKS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_PLE_BLOCKS_INL_H_
#undef ASSAY_PLE_BLOCKS_INL_H_
#else
#define ASSAY_PLE_BLOCKS_INL_H_
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <numbers>

#include "core/storage-inl.h"
#include "ple/cpu/rows.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ple::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;
namespace storage = assay::storage::HWY_NAMESPACE;
using storage::kFloats;
using storage::kLanes;
using storage::Vector;

inline constexpr int kBlock = 32;
inline constexpr int kVectors = kBlock / kLanes;

struct Block {
  Vector parts[kVectors];
};

template <typename Part>
HWY_INLINE void for_each_part(const Part& part) {
#pragma GCC unroll 4
  for (int i = 0; i < kVectors; ++i) part(i);
}

template <typename Part>
HWY_INLINE Block block_of(const Part& part) {
  Block block;
  for_each_part([&](int i) ASSAY_INLINED { block.parts[i] = part(i); });
  return block;
}

HWY_INLINE Block splat(float value) {
  return block_of([&](int) ASSAY_INLINED { return storage::splat(value); });
}
HWY_INLINE Block operator+(const Block& x, const Block& y) {
  return block_of([&](int i) ASSAY_INLINED { return x.parts[i] + y.parts[i]; });
}
HWY_INLINE Block operator*(const Block& x, const Block& y) {
  return block_of([&](int i) ASSAY_INLINED { return x.parts[i] * y.parts[i]; });
}
HWY_INLINE Block operator/(const Block& x, const Block& y) {
  return block_of([&](int i) ASSAY_INLINED { return x.parts[i] / y.parts[i]; });
}
HWY_INLINE Block fma(const Block& x, const Block& y, const Block& z) {
  return block_of([&](int i)
                      ASSAY_INLINED { return hn::MulAdd(x.parts[i], y.parts[i], z.parts[i]); });
}

// 1 + exp(-x), within 2e-7 of it, and anything for NaN. It bounds the conv's speed, and takes half
// the operations of Highway's Exp, which also serves subnormal results.
HWY_INLINE Block one_plus_exp_minus(const Block& x) {
  // Adding this rounds to an integer n, and leaves n + 127 in the low bits.
  constexpr float kRounder = 0x1.8p23F + 127;
  // exp(-r) for |r| <= ln(2) / 2, by minimax, from the fourth power down.
  constexpr float kTerms[]{0.0418980973F, -0.166676376F, 0.499991483F, -0.999999707F, 1};
  const Block limited = block_of([&](int i) ASSAY_INLINED {  // to where n is 128, or -126
    return hn::Clamp(x.parts[i], storage::splat(-88.8F), storage::splat(87));
  });
  const Block shifted = fma(limited, splat(-std::numbers::log2e_v<float>), splat(kRounder));
  const Block r = fma(shifted + splat(-kRounder), splat(std::numbers::ln2_v<float>), limited);
  Block series = splat(-0.00829028483F);
#pragma GCC unroll 5
  for (const float term : kTerms) series = fma(series, r, splat(term));
  const Block power = block_of([&](int i) ASSAY_INLINED {
    return hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(storage::kWords, shifted.parts[i])));
  });
  return fma(series, power, splat(1));
}

HWY_INLINE Block silu(const Block& x) { return x / one_plus_exp_minus(x); }

HWY_INLINE Block sigmoid(const Block& x) {
  const Block one = block_of([&](int i) ASSAY_INLINED {
    return hn::IfThenElse(hn::IsNaN(x.parts[i]), x.parts[i], storage::splat(1));
  });
  return one / one_plus_exp_minus(x);
}

// As if it had been stored as S and read back.
template <typename S>
HWY_INLINE Block rounded(const Block& x) {
  if constexpr (std::is_same_v<S, float>) return x;
  return block_of([&](int i) ASSAY_INLINED {
    return hn::BitCast(kFloats, hn::And(storage::round_to_upper_half(x.parts[i]),
                                        hn::Set(storage::kWords, 0xFFFF0000)));
  });
}

// Adds the upper half of the lanes to the lower, until one is left.
HWY_INLINE float total(const Block& x) {
  float lanes[kBlock];
  for_each_part([&](int i) ASSAY_INLINED { storage::store(x.parts[i], lanes + i * kLanes); });
#pragma GCC unroll 5
  for (int half = kBlock / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) lanes[i] += lanes[i + half];
  }
  return lanes[0];
}

template <typename T>
HWY_INLINE Block load_block(const T* from) {
  return block_of([&](int i) ASSAY_INLINED { return storage::load(from + i * kLanes); });
}

template <typename T>
HWY_INLINE void store_block(const Block& x, T* to) {
  for_each_part([&](int i) ASSAY_INLINED { storage::store(x.parts[i], to + i * kLanes); });
}

template <typename T>
HWY_NOINLINE void copy_padded(const T* from, Index count, T* to) {
  std::fill(std::copy_n(from, count, to), to + kBlock, T{});
}

// The columns of one block. A row's last block may be short, and then reads zeros past its end.
template <bool kWhole>
struct Columns {
  Index first;
  Index count = kBlock;

  template <typename T>
  HWY_INLINE Block load(const T* row) const {
    if constexpr (kWhole) return load_block(row + first);
    T padded[kBlock];
    copy_padded(row + first, count, padded);
    return load_block(padded);
  }

  [[nodiscard]] HWY_INLINE Block load(const Numbers& row) const {
    return row.narrow ? load(static_cast<const BFloat16*>(row.data))
                      : load(static_cast<const float*>(row.data));
  }

  [[nodiscard]] HWY_INLINE Block load(const GainRow& row) const {
    return load(row.stored) + splat(row.plus);
  }

  // A load that also prefetches, for a loop over more rows than the hardware follows well.
  template <typename T>
  HWY_INLINE Block fetch(const T* row) const {
    constexpr Index kLine = 64 / sizeof(T);
    for (Index i = 0; i < kBlock; i += kLine) hwy::Prefetch(row + first + 4 * kLine + i);
    return load(row);
  }

  template <typename T>
  HWY_INLINE void store(const Block& x, const Output<T>& row) const {
    T* to = row.data + first;
    if constexpr (!kWhole) {
      T padded[kBlock];
      store_block(x, padded);
      std::memcpy(to, padded, count * sizeof(T));
    } else if (row.past_cache) {
      for_each_part([&](int i) ASSAY_INLINED { storage::stream(x.parts[i], to + i * kLanes); });
    } else {
      store_block(x, to);
    }
  }
};

// Calls body(columns) along a row, and meanwhile fetches the rows `ahead` into the second cache.
template <typename S, typename Body>
HWY_INLINE void for_each_whole_block(Index width, std::span<const S* const> ahead,
                                     const Body& body) {
  for (Index first = 0; first + kBlock <= width; first += kBlock) {
    for (const S* row : ahead) {
      __builtin_prefetch(row + first, 0, 2);
      if (sizeof(S) > 2) __builtin_prefetch(row + first + kBlock / 2, 0, 2);
    }
    body(Columns<true>{first});
  }
}

template <typename S, typename Body>
HWY_INLINE void for_each_block(Index width, std::span<const S* const> ahead, const Body& body) {
  for_each_whole_block(width, ahead, body);
  if (const Index left = width % kBlock; left > 0) body(Columns<false>{width - left, left});
}

}  // namespace assay::ple::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
