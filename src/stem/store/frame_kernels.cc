#include "stem/store/frame_kernels.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "core/elements.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stem/store/frame_kernels.cc"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "core/shuffle-inl.h"

// Most loops here are plain: the compiler vectorises them for each target.
HWY_BEFORE_NAMESPACE();
namespace assay::stem::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
bool narrow(const T* HWY_RESTRICT in, Index count, bool saturate, std::uint16_t* HWY_RESTRICT out) {
  // A type in which 65535 and every value of T are both exact.
  using Value =
      std::conditional_t<sizeof(T) >= 4, T, std::conditional_t<std::is_integral_v<T>, int, float>>;
  const Value largest = 0xFFFF;
  const Value cap = saturate ? largest : std::numeric_limits<Value>::max();
  unsigned misfits = 0;
  for (Index i = 0; i < count; ++i) {
    const auto value = static_cast<Value>(in[i]);  // NOLINT(bugprone-signed-char-misuse)
    const Value positive = value > 0 ? value : 0;  // NaN too becomes 0
    const auto whole = static_cast<int>(positive < largest ? positive : largest);
    misfits |= static_cast<unsigned>((value > cap ? cap : value) != static_cast<Value>(whole));
    out[i] = static_cast<std::uint16_t>(whole);
  }
  return misfits == 0;
}

template <typename T>
void transpose_tiles(const T* HWY_RESTRICT in, Shape shape, T* HWY_RESTRICT out, Index out_stride) {
  constexpr Index kSide = HWY_TARGET == HWY_SCALAR ? 1 : 16 / sizeof(T);
  constexpr Index kLine = 64 / sizeof(T);
  for (Index column = 0; column < shape.columns; column += kSide) {
    for (Index row = 0; row < shape.rows; row += kSide) {
      const T* source = in + row * shape.columns + column;
      T* target = out + column * out_stride + row;
#if HWY_TARGET == HWY_SCALAR
      *target = *source;
#else
      const hn::Full128<T> d;
      hn::Vec<decltype(d)> tile[kSide];
      for (Index i = 0; i < kSide; ++i) tile[i] = hn::LoadU(d, source + i * shape.columns);
      shuffle::HWY_NAMESPACE::interleave(d, tile);
      for (Index i = 0; i < kSide; ++i) hn::StoreU(tile[i], d, target + i * out_stride);
#endif
      // Four tiles share their input's cache lines, so each asks for a quarter of the next ones.
      for (Index i = column / kSide % 4; i < kSide; i += 4)
        hwy::Prefetch(source + i * shape.columns + kLine);
    }
  }
}

}  // namespace

bool convert_to_counts(const std::byte* frame, ElementType type, Index count, bool saturate,
                       std::uint16_t* out) {
  return visit_elements(frame, type,
                        [&](const auto* in) { return narrow(in, count, saturate, out); });
}

void convert_to_floats(const std::byte* frame, ElementType type, Index count, float* out) {
  visit_elements(frame, type, [&](const auto* in) HWY_ATTR {
    for (Index i = 0; i < count; ++i) out[i] = static_cast<float>(in[i]);
  });
}

double tally_counts(const std::uint16_t* HWY_RESTRICT frame, Index count, std::uint16_t limit,
                    double* HWY_RESTRICT sum, std::uint16_t* HWY_RESTRICT low_sum,
                    std::vector<Index>& gaps) {
  constexpr Index kPiece = 256;  // so that a piece's low bytes add up within 16 bits
  const std::uint16_t most_in_low_byte = std::min<std::uint16_t>(limit, 0xFF);
  std::uint64_t total = 0;
  const auto tally_piece = [&](Index start, auto size) HWY_ATTR {
    const std::uint16_t* HWY_RESTRICT values = frame + start;
    std::uint16_t bits = 0;
    std::uint16_t low_total = 0;
    for (Index i = 0; i < size; ++i) {
      const auto low = static_cast<std::uint16_t>(values[i] > limit ? 0 : values[i] & 0xFF);
      low_sum[start + i] += low;
      low_total += low;
      bits |= values[i];
    }
    total += low_total;
    if (bits <= most_in_low_byte) return;
    std::uint32_t high_total = 0;
    std::uint16_t beyond = 0;
    for (Index i = 0; i < size; ++i) {
      const auto high = static_cast<std::uint16_t>(values[i] > limit ? 0 : values[i] & 0xFF00);
      beyond += values[i] > limit ? 1 : 0;
      sum[start + i] += high;
      high_total += high;
    }
    total += high_total;
    for (Index i = 0; beyond > 0; ++i) {
      if (values[i] <= limit) continue;
      gaps.push_back(start + i);
      --beyond;
    }
  };
  Index done = 0;
  for (; done + kPiece <= count; done += kPiece)
    tally_piece(done, std::integral_constant<Index, kPiece>());
  tally_piece(done, count - done);
  return static_cast<double>(total);
}

double tally_floats(const float* HWY_RESTRICT frame, Index count, float limit,
                    double* HWY_RESTRICT sum, std::vector<Index>& gaps) {
  int beyond = 0;
  for (Index i = 0; i < count; ++i) beyond += std::abs(frame[i]) <= limit ? 0 : 1;
  for (Index i = 0; beyond > 0; ++i) {
    if (std::abs(frame[i]) <= limit) continue;
    gaps.push_back(i);
    --beyond;
  }

  const auto kept = [&](Index i) HWY_ATTR { return std::abs(frame[i]) <= limit ? frame[i] : 0.0F; };
  for (Index i = 0; i < count; ++i) sum[i] += kept(i);
  constexpr Index kParts = 16;
  double parts[kParts] = {};
  double total = 0;
  Index done = 0;
  for (; done + kParts <= count; done += kParts) {
    for (Index i = 0; i < kParts; ++i) parts[i] += kept(done + i);
  }
  for (; done < count; ++done) total += kept(done);
  for (const double part : parts) total += part;
  return total;
}

bool narrow_runs(const std::uint16_t* frame, std::span<const PixelRun> runs, std::uint8_t* slots) {
  const hn::ScalableTag<std::int16_t> d;
  const hn::Rebind<std::uint8_t, decltype(d)> bytes;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  auto bits = hn::Zero(d);
  for (const auto& [pixel, count, slot] : runs) {
    if (count < lanes) {
      for (Index i = 0; i < count; ++i) {
        if (frame[pixel + i] > 0xFF) return false;
        slots[slot + i] = static_cast<std::uint8_t>(frame[pixel + i]);
      }
      continue;
    }
    for (Index done = 0; done < count; done += lanes) {
      const Index start = std::min(done, count - lanes);  // the last vector overlaps the one before
      const auto values =
          hn::LoadU(d, reinterpret_cast<const std::int16_t*>(frame) + pixel + start);
      bits = hn::Or(bits, values);
      hn::StoreU(hn::DemoteTo(bytes, values), bytes, slots + slot + start);
    }
  }
  return hn::AllTrue(d, hn::Eq(hn::ShiftRight<8>(bits), hn::Zero(d)));
}

void transpose_bytes(const std::uint8_t* in, Shape shape, std::uint8_t* out, Index stride) {
  transpose_tiles(in, shape, out, stride);
}
void transpose_counts(const std::uint16_t* in, Shape shape, std::uint16_t* out, Index stride) {
  transpose_tiles(in, shape, out, stride);
}
void transpose_floats(const float* in, Shape shape, float* out, Index stride) {
  transpose_tiles(in, shape, out, stride);
}

}  // namespace assay::stem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::stem {

HWY_EXPORT(convert_to_counts);
HWY_EXPORT(convert_to_floats);
HWY_EXPORT(tally_counts);
HWY_EXPORT(tally_floats);
HWY_EXPORT(narrow_runs);
HWY_EXPORT(transpose_bytes);
HWY_EXPORT(transpose_counts);
HWY_EXPORT(transpose_floats);

bool convert_frame(const std::byte* frame, ElementType type, Index count, bool saturate,
                   std::uint16_t* out) {
  return HWY_DYNAMIC_DISPATCH(convert_to_counts)(frame, type, count, saturate, out);
}
void convert_frame(const std::byte* frame, ElementType type, Index count, float* out) {
  HWY_DYNAMIC_DISPATCH(convert_to_floats)(frame, type, count, out);
}
double tally_frame(const std::uint16_t* frame, Index count, std::uint16_t limit, double* sum,
                   std::uint16_t* low_sum, std::vector<Index>& gaps) {
  return HWY_DYNAMIC_DISPATCH(tally_counts)(frame, count, limit, sum, low_sum, gaps);
}
double tally_frame(const float* frame, Index count, float limit, double* sum,
                   std::vector<Index>& gaps) {
  return HWY_DYNAMIC_DISPATCH(tally_floats)(frame, count, limit, sum, gaps);
}
bool copy_as_bytes(const std::uint16_t* frame, std::span<const PixelRun> runs,
                   std::uint8_t* slots) {
  return HWY_DYNAMIC_DISPATCH(narrow_runs)(frame, runs, slots);
}
void transpose(const std::uint8_t* in, Shape shape, std::uint8_t* out, Index out_stride) {
  HWY_DYNAMIC_DISPATCH(transpose_bytes)(in, shape, out, out_stride);
}
void transpose(const std::uint16_t* in, Shape shape, std::uint16_t* out, Index out_stride) {
  HWY_DYNAMIC_DISPATCH(transpose_counts)(in, shape, out, out_stride);
}
void transpose(const float* in, Shape shape, float* out, Index out_stride) {
  HWY_DYNAMIC_DISPATCH(transpose_floats)(in, shape, out, out_stride);
}

}  // namespace assay::stem
#endif
