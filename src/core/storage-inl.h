// Vectors of float32 from and to the types in which tensors are stored. Compiled once for each
// Highway target.
#if defined(ASSAY_CORE_STORAGE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CORE_STORAGE_INL_H_
#undef ASSAY_CORE_STORAGE_INL_H_
#else
#define ASSAY_CORE_STORAGE_INL_H_
#endif

#include <hwy/highway.h>

#include <cstring>

#include "assay/core/tensor.h"

// For a lambda in a kernel.
#define ASSAY_INLINED __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace assay::storage::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr int kLanes = hn::MaxLanes(Floats());
inline constexpr Floats kFloats;
inline constexpr hn::Rebind<std::uint32_t, Floats> kWords;
inline constexpr hn::Rebind<std::uint16_t, Floats> kHalfWords;

// Where Highway 1.0.3 emulates float16, it truncates and has no infinity.
inline constexpr bool kHasFloat16 = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;

HWY_INLINE Vector splat(float value) { return hn::Set(kFloats, value); }

HWY_INLINE Vector load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Vector values, float* to) { hn::StoreU(values, kFloats, to); }

HWY_INLINE Vector load(const BFloat16* from) {
  const auto bits = hn::LoadU(kHalfWords, reinterpret_cast<const std::uint16_t*>(from));
  return hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::PromoteTo(kWords, bits)));
}

// The upper 16 bits of the result are `values` rounded to nearest, ties to even. Highway 1.0.3's
// own conversion truncates.
HWY_INLINE auto round_to_upper_half(Vector values) {
  const auto bits = hn::BitCast(kWords, values);
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(kWords, 1));
  return hn::IfThenElse(hn::RebindMask(kWords, hn::IsNaN(values)), hn::Set(kWords, 0x7FC00000),
                        hn::Add(hn::Add(bits, odd), hn::Set(kWords, 0x7FFF)));
}

HWY_INLINE auto to_bfloat16_bits(Vector values) {
  return hn::DemoteTo(kHalfWords, hn::BitCast(hn::RebindToSigned<Floats>(),
                                              hn::ShiftRight<16>(round_to_upper_half(values))));
}

HWY_INLINE void store(Vector values, BFloat16* to) {
  hn::StoreU(to_bfloat16_bits(values), kHalfWords, reinterpret_cast<std::uint16_t*>(to));
}

// Past the cache, to an aligned address. Highway can stream no less than 16 bytes.
HWY_INLINE void stream(Vector values, float* to) { hn::Stream(values, kFloats, to); }
HWY_INLINE void stream(Vector values, BFloat16* to) {
  if constexpr (kLanes < 8) return store(values, to);
  hn::Stream(to_bfloat16_bits(values), kHalfWords, reinterpret_cast<std::uint16_t*>(to));
}

HWY_INLINE Vector load(const Float16* from) {
  if constexpr (kHasFloat16) {
    const hn::Rebind<hwy::float16_t, Floats> halves;
    return hn::PromoteTo(kFloats, hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from)));
  }
  float values[kLanes];
  for (int i = 0; i < kLanes; ++i) {
    values[i] = static_cast<float>(read_scalar(ElementType::float16, from, i));
  }
  return load(values);
}

HWY_INLINE void store(Vector values, Float16* to) {
  if constexpr (kHasFloat16) {
    const hn::Rebind<hwy::float16_t, Floats> halves;
    return hn::StoreU(hn::DemoteTo(halves, values), halves, reinterpret_cast<hwy::float16_t*>(to));
  }
  float lanes[kLanes];
  store(values, lanes);
  for (int i = 0; i < kLanes; ++i) write_scalar(ElementType::float16, to, i, lanes[i]);
}

// The first `count` lanes; the others are zero.
template <typename T>
HWY_INLINE Vector load_first(const T* from, Index count) {
  T padded[kLanes] = {};
  std::memcpy(padded, from, count * sizeof(T));
  return load(padded);
}

template <typename T>
HWY_INLINE void store_first(Vector values, T* to, Index count) {
  T padded[kLanes];
  store(values, padded);
  std::memcpy(to, padded, count * sizeof(T));
}

template <typename From, typename To>
HWY_INLINE void convert(const From* from, Index count, To* to) {
  if (count < kLanes) return store_first(load_first(from, count), to, count);
  for (Index i = 0; i < count - kLanes; i += kLanes) store(load(from + i), to + i);
  store(load(from + count - kLanes), to + count - kLanes);
}

// `type` is float32, float16 or bfloat16.
inline void widen(ElementType type, const void* from, Index count, float* to) {
  if (type == ElementType::float32) return convert(static_cast<const float*>(from), count, to);
  if (type == ElementType::float16) return convert(static_cast<const Float16*>(from), count, to);
  convert(static_cast<const BFloat16*>(from), count, to);
}

inline void narrow(const float* from, Index count, ElementType type, void* to) {
  if (type == ElementType::float32) return convert(from, count, static_cast<float*>(to));
  if (type == ElementType::float16) return convert(from, count, static_cast<Float16*>(to));
  convert(from, count, static_cast<BFloat16*>(to));
}

}  // namespace assay::storage::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
