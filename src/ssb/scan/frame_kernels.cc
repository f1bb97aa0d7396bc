#include "ssb/scan/frame_kernels.h"

#include <Eigen/Core>

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ssb/scan/frame_kernels.cc"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "core/shuffle-inl.h"

// Most loops here are plain: the compiler vectorises them for each target.
HWY_BEFORE_NAMESPACE();
namespace assay::ssb::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

template <typename Use>
HWY_INLINE auto with_values(const std::byte* frame, ElementType type, const Use& use) {
  switch (type) {
    case ElementType::uint8:
      return use(reinterpret_cast<const std::uint8_t*>(frame));
    case ElementType::uint16:
      return use(reinterpret_cast<const std::uint16_t*>(frame));
    case ElementType::uint32:
      return use(reinterpret_cast<const std::uint32_t*>(frame));
    case ElementType::uint64:
      return use(reinterpret_cast<const std::uint64_t*>(frame));
    case ElementType::int8:
      return use(reinterpret_cast<const std::int8_t*>(frame));
    case ElementType::int16:
      return use(reinterpret_cast<const std::int16_t*>(frame));
    case ElementType::int32:
      return use(reinterpret_cast<const std::int32_t*>(frame));
    case ElementType::int64:
      return use(reinterpret_cast<const std::int64_t*>(frame));
    case ElementType::float16:
      return use(reinterpret_cast<const Eigen::half*>(frame));
    case ElementType::float32:
      return use(reinterpret_cast<const float*>(frame));
    case ElementType::float64:
      return use(reinterpret_cast<const double*>(frame));
    default:
      return use(reinterpret_cast<const long double*>(frame));
  }
}

template <typename T>
HWY_INLINE auto unmarked(T value) {
  if constexpr (std::is_same_v<T, std::uint16_t> || std::is_same_v<T, std::uint32_t>) {
    return value == std::numeric_limits<T>::max() ? T{0} : value;
  } else if constexpr (std::is_same_v<T, Eigen::half>) {
    return static_cast<float>(value);
  } else {
    return value;
  }
}

template <typename T>
bool narrow(const T* HWY_RESTRICT in, Index count, std::uint16_t* HWY_RESTRICT out) {
  unsigned misfits = 0;
  for (Index i = 0; i < count; ++i) {
    const auto value = unmarked(in[i]);
    using Value = std::remove_const_t<decltype(value)>;
    std::uint16_t whole = 0;
    if constexpr (std::is_integral_v<Value>) {
      whole = static_cast<std::uint16_t>(value);
      misfits |= static_cast<unsigned>(std::cmp_not_equal(value, whole));
    } else {
      const Value positive = value > 0 ? value : 0;  // NaN too becomes 0
      whole = static_cast<std::uint16_t>(static_cast<int>(positive < 0xFFFF ? positive : 0xFFFF));
      misfits |= static_cast<unsigned>(value != static_cast<Value>(whole));
    }
    misfits |= static_cast<unsigned>(whole == 0xFFFF);
    out[i] = whole;
  }
  return misfits == 0;
}

template <typename T>
Index widen(const T* HWY_RESTRICT in, Index count, float* HWY_RESTRICT out) {
  int missing = 0;
  for (Index i = 0; i < count; ++i) {
    const auto value = static_cast<float>(unmarked(in[i]));
    const bool finite = std::abs(value) <= std::numeric_limits<float>::max();
    missing += finite ? 0 : 1;
    out[i] = finite ? value : 0;
  }
  return missing;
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

bool convert_to_counts(const std::byte* frame, ElementType type, Index count, std::uint16_t* out) {
  return with_values(frame, type, [&](const auto* in) { return narrow(in, count, out); });
}

Index convert_to_floats(const std::byte* frame, ElementType type, Index count, float* out) {
  return with_values(frame, type, [&](const auto* in) { return widen(in, count, out); });
}

double tally_counts(std::uint16_t* HWY_RESTRICT frame, Index count,
                    std::uint16_t* HWY_RESTRICT low_sum, double* HWY_RESTRICT sum) {
  // 256 low bytes cannot overflow 16 bits.
  constexpr Index kPiece = 256;
  const auto tally_piece = [&](Index start, auto size) HWY_ATTR {
    std::uint16_t* HWY_RESTRICT values = frame + start;
    std::uint16_t bits = 0;
    std::uint16_t low_total = 0;
    for (Index i = 0; i < size; ++i) {
      const auto low = static_cast<std::uint16_t>(unmarked(values[i]) & 0xFF);
      low_sum[start + i] += low;
      low_total += low;
      bits |= values[i];
    }
    std::uint32_t total = low_total;
    if (bits <= 0xFF) return total;
    for (Index i = 0; i < size; ++i) {
      values[i] = unmarked(values[i]);
      sum[start + i] += values[i] & 0xFF00;
      total += values[i] & 0xFF00;
    }
    return total;
  };
  std::uint64_t total = 0;
  Index done = 0;
  for (; done + kPiece <= count; done += kPiece)
    total += tally_piece(done, std::integral_constant<Index, kPiece>());
  return static_cast<double>(total + tally_piece(done, count - done));
}

double tally_floats(const float* HWY_RESTRICT frame, Index count, double* HWY_RESTRICT sum) {
  for (Index i = 0; i < count; ++i) sum[i] += frame[i];
  constexpr Index kParts = 16;
  double parts[kParts] = {};
  Index done = 0;
  for (; done + kParts <= count; done += kParts) {
    for (Index i = 0; i < kParts; ++i) parts[i] += frame[done + i];
  }
  double total = 0;
  for (; done < count; ++done) total += frame[done];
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

}  // namespace assay::ssb::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::ssb {

HWY_EXPORT(convert_to_counts);
HWY_EXPORT(convert_to_floats);
HWY_EXPORT(tally_counts);
HWY_EXPORT(tally_floats);
HWY_EXPORT(narrow_runs);
HWY_EXPORT(transpose_bytes);
HWY_EXPORT(transpose_counts);
HWY_EXPORT(transpose_floats);

bool convert_frame(const std::byte* frame, ElementType type, Index count, std::uint16_t* out) {
  return HWY_DYNAMIC_DISPATCH(convert_to_counts)(frame, type, count, out);
}
Index convert_frame(const std::byte* frame, ElementType type, Index count, float* out) {
  return HWY_DYNAMIC_DISPATCH(convert_to_floats)(frame, type, count, out);
}
double tally_frame(std::uint16_t* frame, Index count, std::uint16_t* low_sum, double* sum) {
  return HWY_DYNAMIC_DISPATCH(tally_counts)(frame, count, low_sum, sum);
}
double tally_frame(const float* frame, Index count, double* sum) {
  return HWY_DYNAMIC_DISPATCH(tally_floats)(frame, count, sum);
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

}  // namespace assay::ssb
#endif
