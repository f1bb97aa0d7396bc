// Keeps memory busy while a step computes.
#if defined(ASSAY_DENSITY_TRAFFIC_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSITY_TRAFFIC_INL_H_
#undef ASSAY_DENSITY_TRAFFIC_INL_H_
#else
#define ASSAY_DENSITY_TRAFFIC_INL_H_
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <utility>

#include "density/cpu/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::density::cpu::HWY_NAMESPACE {

inline constexpr int kLineFloats = 16;

// One step's values of one field, for a vector of chains, in the caller's layout.
template <int kCount>
struct Staging {
  static constexpr int kLines = (kLanes * kCount + kLineFloats - 1) / kLineFloats;
  alignas(64) float values[kLines * kLineFloats];
};

// An output that is written past the cache during the step after the one that computed it.
template <int kCount>
class Outbox {
 public:
  static constexpr int kLines = Staging<kCount>::kLines;

  struct Parcel {
    const float* values;
    float* target;  // null if there is nothing to send

    HWY_INLINE void send_line(int line) const {
      if (line >= kLines || target == nullptr) return;
#pragma GCC unroll 4
      for (int i = 0; i < kLineFloats; i += kLanes) {
        const int j = line * kLineFloats + i;
        hn::Stream(hn::Load(kFloats, values + j), kFloats, target + j);
      }
    }
  };

  HWY_INLINE Parcel take() {
    turn_ = 1 - turn_;
    return {staged_[1 - turn_].values, std::exchange(target_, nullptr)};
  }
  HWY_INLINE float* values() { return staged_[turn_].values; }
  HWY_INLINE void address(float* target) { target_ = target; }

  void flush() {
    const Parcel parcel = take();
    for (int line = 0; line < kLines; ++line) parcel.send_line(line);
  }

 private:
  Staging<kCount> staged_[2];
  float* target_ = nullptr;
  int turn_ = 0;
};

// A burst of prefetches or streaming stores stalls the core until memory has caught up. So a step
// calls move(line) for each of kLines lines, spread evenly over its kTicks calls of `tick`. Once
// inlined, the schedule is folded into constants.
template <int kLines, int kTicks, typename Move>
class Traffic {
 public:
  HWY_INLINE explicit Traffic(const Move& move) : move_(move) {}

  HWY_INLINE void tick() {
    credit_ += kLines;
#pragma GCC unroll 4
    for (int i = 0; i * kTicks < kLines; ++i) {
      if (credit_ < kTicks || line_ == kLines) continue;
      credit_ -= kTicks;
      move_(line_++);
    }
  }

  HWY_INLINE void finish() {
    while (line_ < kLines) move_(line_++);
  }

 private:
  const Move& move_;
  int credit_ = 0;
  int line_ = 0;
};

// Into the second-level cache: a whole step of a task would crowd the first.
template <int kCount>
HWY_INLINE void prefetch_line(const std::byte* rows, int line) {
  if (line < Staging<kCount>::kLines) __builtin_prefetch(rows + 64 * line, 0, 2);
}

template <int kCount, typename Traffic>
HWY_INLINE void load_all(const float* rows, Vector* planes, Traffic& traffic) {
#pragma GCC unroll 8
  for (int piece = 0; piece < kPieces<kCount>; ++piece) {
    traffic.tick();
    load_piece<kCount>(rows, piece, planes);
  }
}

template <int kCount, typename Traffic>
HWY_INLINE void store_all(const Vector* planes, float* rows, Traffic& traffic) {
#pragma GCC unroll 8
  for (int piece = 0; piece < kPieces<kCount>; ++piece) {
    traffic.tick();
    store_piece<kCount>(planes, piece, rows);
  }
}

}  // namespace assay::density::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
