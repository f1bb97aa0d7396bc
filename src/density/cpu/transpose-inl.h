// Moves values between rows in memory and planes, which hold one row in each lane.
#if defined(ASSAY_DENSITY_TRANSPOSE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSITY_TRANSPOSE_INL_H_
#undef ASSAY_DENSITY_TRANSPOSE_INL_H_
#else
#define ASSAY_DENSITY_TRANSPOSE_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>

#include "core/shuffle-inl.h"
#include "core/storage-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::density::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;
namespace storage = assay::storage::HWY_NAMESPACE;
using storage::kFloats;
using storage::kLanes;
using storage::splat;
using storage::Vector;

#if HWY_TARGET != HWY_SCALAR
// Block q of the vector is the four floats at rows + 4 q stride.
template <class D>
HWY_INLINE hn::Vec<D> load_blocks(D d, const float* rows, Index stride) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return hn::LoadU(d, rows);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, rows + hn::MaxLanes(half) * stride, stride),
                       load_blocks(half, rows, stride));
  }
}

template <class D>
HWY_INLINE void store_blocks(hn::Vec<D> values, D d, float* rows, Index stride) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    hn::StoreU(values, d, rows);
  } else {
    const hn::Half<D> half;
    store_blocks(hn::LowerHalf(half, values), half, rows, stride);
    store_blocks(hn::UpperHalf(half, values), half, rows + hn::MaxLanes(half) * stride, stride);
  }
}
#endif

// Lane i of planes[j] becomes rows[i stride + j], for four j.
HWY_INLINE void load_four(const float* rows, Index stride, Vector* planes) {
  Vector four[4];
#if HWY_TARGET == HWY_SCALAR
  (void)stride;
  for (int i = 0; i < 4; ++i) four[i] = storage::load(rows + i);
#else
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) four[i] = load_blocks(kFloats, rows + i * stride, stride);
  shuffle::HWY_NAMESPACE::interleave(kFloats, four);
#endif
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) planes[i] = four[i];
}

HWY_INLINE void store_four(const Vector* planes, float* rows, Index stride) {
  Vector four[4] = {planes[0], planes[1], planes[2], planes[3]};
#if HWY_TARGET == HWY_SCALAR
  (void)stride;
  for (int i = 0; i < 4; ++i) storage::store(four[i], rows + i);
#else
  shuffle::HWY_NAMESPACE::interleave(kFloats, four);
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) store_blocks(four[i], kFloats, rows + i * stride, stride);
#endif
}

#if HWY_TARGET <= HWY_AVX3
// Nine vectors hold eight 3 x 3 matrices. Entry e of matrix s is in pair (s + e) % 8 of its vector,
// so no two matrices have it in the same place, and blends can collect it. This moves pair l from
// vector l - i to vector i, modulo nine, and so undoes itself.
HWY_INLINE void collect_entries(Vector* nine) {
  Vector turned[9];
#pragma GCC unroll 9
  for (int i = 0; i < 9; ++i) turned[i] = nine[(9 - i) % 9];
#pragma GCC unroll 3
  for (int bit = 0; bit < 3; ++bit) {
    const __mmask16 pairs = bit == 0 ? 0xCCCC : bit == 1 ? 0xF0F0 : 0xFF00;
#pragma GCC unroll 9
    for (int i = 0; i < 9; ++i) {
      nine[i].raw =
          _mm512_mask_blend_ps(pairs, turned[i].raw, turned[(i + 9 - (1 << bit)) % 9].raw);
    }
#pragma GCC unroll 9
    for (int i = 0; i < 9; ++i) turned[i] = nine[i];
  }
}

// For each entry: the picks from two such vectors to its two planes, and then the picks back.
alignas(64) inline constexpr auto kThreePicks = [] {
  std::array<std::array<std::array<std::int32_t, 16>, 4>, 8> picks{};
  for (int entry = 0; entry < 8; ++entry) {
    for (int lane = 0; lane < 16; ++lane) {
      for (int part = 0; part < 2; ++part) {
        const int place = 2 * ((lane + entry) % 8) + part;
        picks[entry][part][lane] = 16 * (lane / 8) + place;
        picks[entry][2 + lane / 8][place] = 16 * part + lane;
      }
    }
  }
  return picks;
}();

HWY_INLINE Vector pick(Vector low, Vector high, int entry, int which) {
  return {
      _mm512_permutex2var_ps(low.raw, _mm512_load_si512(&kThreePicks[entry % 8][which]), high.raw)};
}

HWY_INLINE void load_threes(const float* rows, Vector* planes) {
  Vector lines[18];
#pragma GCC unroll 18
  for (int i = 0; i < 18; ++i) lines[i] = storage::load(rows + i * kLanes);
  collect_entries(lines);
  collect_entries(lines + 9);
#pragma GCC unroll 18
  for (int i = 0; i < 18; ++i) planes[i] = pick(lines[i / 2], lines[9 + i / 2], i / 2, i % 2);
}

HWY_INLINE void store_threes(const Vector* planes, int half, float* rows) {
  Vector lines[9];
#pragma GCC unroll 9
  for (int i = 0; i < 9; ++i) lines[i] = pick(planes[2 * i], planes[2 * i + 1], i, 2 + half);
  collect_entries(lines);
#pragma GCC unroll 9
  for (int i = 0; i < 9; ++i) storage::store(lines[i], rows + (9 * half + i) * kLanes);
}
#endif

// Rows of kCount values move in pieces of four. The last piece may overlap the one before it.
template <int kCount>
inline constexpr int kPieces = (kCount + 3) / 4;

template <int kCount>
HWY_INLINE void load_piece(const float* rows, int piece, Vector* planes) {
#if HWY_TARGET <= HWY_AVX3
  if constexpr (kCount == 18) return piece == 0 ? load_threes(rows, planes) : void();
#endif
  const int first = std::min(4 * piece, kCount - 4);
  if (piece < kPieces<kCount>) load_four(rows + first, kCount, planes + first);
}

template <int kCount>
HWY_INLINE void store_piece(const Vector* planes, int piece, float* rows) {
#if HWY_TARGET <= HWY_AVX3
  if constexpr (kCount == 18)
    return piece % 3 == 0 ? store_threes(planes, piece / 3, rows) : void();
#endif
  const int first = std::min(4 * piece, kCount - 4);
  if (piece < kPieces<kCount>) store_four(planes + first, rows + first, kCount);
}

}  // namespace assay::density::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
