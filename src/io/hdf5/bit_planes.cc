#include "io/hdf5/bit_planes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "io/hdf5/bit_planes.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "core/shuffle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::io::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

#if HWY_TARGET == HWY_SCALAR
Index unshuffle_vectors(const std::uint8_t* /*planes*/, Index /*plane_bytes*/, Index /*size*/,
                        std::uint8_t* /*elements*/) {
  return 0;
}
#else
using Bytes = hn::CappedTag<std::uint8_t, 32>;
using ByteVector = hn::Vec<Bytes>;
constexpr Index kLanes = hn::MaxLanes(Bytes());

// One stage of an 8 x 8 bit transpose between vectors, for every byte position at once.
template <int kShift>
HWY_INLINE void exchange_bits(ByteVector (&rows)[8], std::uint8_t mask) {
  const Bytes d;
  const hn::Repartition<std::uint16_t, Bytes> words;
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) {
    if ((i & kShift) != 0) continue;
    const auto high = hn::BitCast(d, hn::ShiftRight<kShift>(hn::BitCast(words, rows[i])));
    const auto change = hn::And(hn::Xor(high, rows[i + kShift]), hn::Set(d, mask));
    rows[i + kShift] = hn::Xor(rows[i + kShift], change);
    rows[i] = hn::Xor(rows[i], hn::BitCast(d, hn::ShiftLeft<kShift>(hn::BitCast(words, change))));
  }
}

// Turns kLanes bytes of each of eight planes into one byte of 8 * kLanes elements. `out[i]` gets
// the elements from i * kLanes on.
HWY_INLINE void unshuffle_byte(const std::uint8_t* planes, Index plane_bytes,
                               ByteVector (&out)[8]) {
  const Bytes d;
  ByteVector rows[8];
  auto any = hn::Zero(d);
  for (Index i = 0; i < 8; ++i) {
    rows[i] = hn::LoadU(d, planes + i * plane_bytes);
    any = hn::Or(any, rows[i]);
  }
  // Electron counts are small, so the upper bytes are nearly always empty.
  if (hn::AllTrue(d, hn::Eq(any, hn::Zero(d)))) {
    for (auto& vector : out) vector = any;
    return;
  }
  exchange_bits<4>(rows, 0x0F);
  exchange_bits<2>(rows, 0x33);
  exchange_bits<1>(rows, 0x55);
  shuffle::HWY_NAMESPACE::interleave(d, rows);
  for (Index i = 0; i < 4; ++i) {
    if constexpr (kLanes == 32) {
      out[i] = hn::ConcatLowerLower(d, rows[2 * i + 1], rows[2 * i]);
      out[i + 4] = hn::ConcatUpperUpper(d, rows[2 * i + 1], rows[2 * i]);
    } else {
      out[2 * i] = rows[2 * i];
      out[2 * i + 1] = rows[2 * i + 1];
    }
  }
}

template <Index kSize>
Index unshuffle(const std::uint8_t* planes, Index plane_bytes, std::uint8_t* elements) {
  const Bytes d;
  Index done = 0;
  for (; done + kLanes <= plane_bytes; done += kLanes) {
    ByteVector bytes[kSize][8];
    for (Index byte = 0; byte < kSize; ++byte) {
      unshuffle_byte(planes + 8 * byte * plane_bytes + done, plane_bytes, bytes[byte]);
    }
    for (Index i = 0; i < 8; ++i) {
      std::uint8_t* out = elements + (8 * done + i * kLanes) * kSize;
      if constexpr (kSize == 1) {
        hn::StoreU(bytes[0][i], d, out);
      } else if constexpr (kSize == 2) {
        hn::StoreInterleaved2(bytes[0][i], bytes[1][i], d, out);
      } else {
        hn::StoreInterleaved4(bytes[0][i], bytes[1][i], bytes[2][i], bytes[3][i], d, out);
      }
    }
  }
  return done;
}

// Returns how many bytes of each plane it has dealt with.
Index unshuffle_vectors(const std::uint8_t* planes, Index plane_bytes, Index size,
                        std::uint8_t* elements) {
  if (size == 1) return unshuffle<1>(planes, plane_bytes, elements);
  if (size == 2) return unshuffle<2>(planes, plane_bytes, elements);
  if (size == 4) return unshuffle<4>(planes, plane_bytes, elements);
  return 0;
}
#endif

}  // namespace assay::io::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::io {
namespace {

HWY_EXPORT(unshuffle_vectors);

// Transposes the 8 x 8 bit matrix held in eight evenly spaced bytes.
void transpose_bits(const std::uint8_t* in, Index in_step, std::uint8_t* out, Index out_step) {
  std::uint64_t bits = 0;
  for (Index i = 0; i < 8; ++i) bits |= std::uint64_t{in[i * in_step]} << (8 * i);
  const auto exchange = [&bits](int distance, std::uint64_t mask) {
    const std::uint64_t change = (bits ^ (bits >> distance)) & mask;
    bits ^= change ^ (change << distance);
  };
  exchange(7, 0x00AA00AA00AA00AA);
  exchange(14, 0x0000CCCC0000CCCC);
  exchange(28, 0x00000000F0F0F0F0);
  for (Index i = 0; i < 8; ++i) out[i * out_step] = static_cast<std::uint8_t>(bits >> (8 * i));
}

}  // namespace

void to_bit_planes(const std::uint8_t* elements, Index count, Index size, std::uint8_t* planes) {
  const Index plane_bytes = count / 8;
  for (Index byte = 0; byte < size; ++byte) {
    for (Index i = 0; i < plane_bytes; ++i) {
      transpose_bits(elements + 8 * i * size + byte, size, planes + byte * count + i, plane_bytes);
    }
  }
}

void from_bit_planes(const std::uint8_t* planes, Index count, Index size, std::uint8_t* elements) {
  const Index plane_bytes = count / 8;
  const Index done = HWY_DYNAMIC_DISPATCH(unshuffle_vectors)(planes, plane_bytes, size, elements);
  for (Index byte = 0; byte < size; ++byte) {
    for (Index i = done; i < plane_bytes; ++i) {
      transpose_bits(planes + byte * count + i, plane_bytes, elements + 8 * i * size + byte, size);
    }
  }
}

}  // namespace assay::io
#endif
