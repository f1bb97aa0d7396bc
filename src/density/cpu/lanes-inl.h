// Finds the rows of a vector of chains, and stages them where they are not adjacent float32.
#if defined(ASSAY_DENSITY_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSITY_LANES_INL_H_
#undef ASSAY_DENSITY_LANES_INL_H_
#else
#define ASSAY_DENSITY_LANES_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "density/cpu/sweeps.h"
#include "density/cpu/traffic-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::density::cpu::HWY_NAMESPACE {

// The values of one field for kLanes consecutive chains, kCount of them to a chain and step.
template <typename Byte, int kCount>
class Lanes {
 public:
  Lanes() = default;
  Lanes(const Field<Byte>& field, const Chains& chains, Index first)
      : step_stride_(field.step_stride),
        type_(field.type),
        live_(field ? static_cast<int>(std::min<Index>(kLanes, chains.count() - first)) : 0),
        adjacent_(live_ == kLanes) {
    locate(field, chains, first, live_, starts_);
    for (int lane = 1; lane < live_; ++lane) {
      adjacent_ = adjacent_ && starts_[lane] - starts_[0] == lane * kCount * size_of(type_);
    }
    plain_ = adjacent_ && type_ == ElementType::float32;
  }

  // The step's values as float32 rows, one for each lane.
  HWY_INLINE const float* open(Index step, Staging<kCount>& staging) const {
    if (HWY_LIKELY(plain_)) return reinterpret_cast<const float*>(at(0, step));
    stage(step, staging.values);
    return staging.values;
  }

  // Where to write the step's rows, before calling `close`.
  HWY_INLINE float* open(Index step, Outbox<kCount>& outbox, bool past_cache) const {
    auto* target = reinterpret_cast<float*>(at(0, step));
    if (!plain_) return outbox.values();
    const bool whole_lines =
        kLanes * kCount % kLineFloats == 0 && reinterpret_cast<std::uintptr_t>(target) % 64 == 0;
    if (!past_cache || !whole_lines) return target;
    outbox.address(target);
    return outbox.values();
  }

  HWY_INLINE void close(Index step, const float* rows) const {
    if (HWY_UNLIKELY(!plain_)) unstage(rows, step);
  }

  HWY_NOINLINE void load(Index step, Vector* HWY_RESTRICT planes) const {
    Staging<kCount> staging;
    const float* rows = open(step, staging);
#pragma GCC unroll 8
    for (int piece = 0; piece < kPieces<kCount>; ++piece) load_piece<kCount>(rows, piece, planes);
  }

  HWY_NOINLINE void store(const Vector* HWY_RESTRICT planes, Index step) const {
    Outbox<kCount> outbox;
    float* rows = open(step, outbox, false);
#pragma GCC unroll 8
    for (int piece = 0; piece < kPieces<kCount>; ++piece) store_piece<kCount>(planes, piece, rows);
    close(step, rows);
  }

  // What to prefetch for a step, which may lie outside the sweep.
  [[nodiscard]] HWY_INLINE const std::byte* ahead(Index step, Index steps) const {
    return at(0, std::clamp<Index>(step, 0, steps - 1));
  }

 private:
  [[nodiscard]] Byte* at(int lane, Index step) const { return starts_[lane] + step * step_stride_; }

  HWY_NOINLINE void stage(Index step, float* staged) const {
    if (adjacent_) return storage::widen(type_, at(0, step), kLanes * kCount, staged);
    if (live_ < kLanes) std::fill_n(staged, kLanes * kCount, 0.0F);
    for (int lane = 0; lane < live_; ++lane) {
      if (type_ == ElementType::float32) {
        std::memcpy(staged + lane * kCount, at(lane, step), kCount * sizeof(float));
      } else {
        storage::widen(type_, at(lane, step), kCount, staged + lane * kCount);
      }
    }
  }

  HWY_NOINLINE void unstage(const float* staged, Index step) const {
    if (adjacent_) return storage::narrow(staged, kLanes * kCount, type_, at(0, step));
    for (int lane = 0; lane < live_; ++lane) {
      if (type_ == ElementType::float32) {
        std::memcpy(at(lane, step), staged + lane * kCount, kCount * sizeof(float));
      } else {
        storage::narrow(staged + lane * kCount, kCount, type_, at(lane, step));
      }
    }
  }

  Byte* starts_[kLanes] = {};
  Index step_stride_ = 0;
  ElementType type_ = ElementType::float32;
  int live_ = 0;
  bool adjacent_ = false;
  bool plain_ = false;  // adjacent, and float32
};

template <int kCount>
using Reader = Lanes<const std::byte, kCount>;
template <int kCount>
using Writer = Lanes<std::byte, kCount>;

}  // namespace assay::density::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
