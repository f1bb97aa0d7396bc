#include "stem/store/packed_block.h"

#include <algorithm>
#include <bit>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stem/store/packed_block.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

// A row is the number of bits for each value, then the values, then the list. An entry of the list
// is a column, in two bytes, and its value. The first half of a row has the low four bits of each
// byte, so the compiler can vectorise both ways.
HWY_BEFORE_NAMESPACE();
namespace assay::stem::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

using Byte = std::uint8_t;

Byte* list_above(const Byte* values, int count, Byte limit, Byte* out) {
  const auto add = [&](int column) {
    *out++ = static_cast<Byte>(column);
    *out++ = static_cast<Byte>(column >> 8);
    *out++ = values[column];
  };
  const hn::CappedTag<Byte, 64> d;
  const auto lanes = static_cast<int>(hn::Lanes(d));
  int done = 0;
  for (; done + lanes <= count; done += lanes) {
    Byte bytes[8] = {};
    hn::StoreMaskBits(d, hn::Gt(hn::LoadU(d, values + done), hn::Set(d, limit)), bytes);
    std::uint64_t bits = 0;
    std::memcpy(&bits, bytes, 8);
    for (; bits != 0; bits &= bits - 1) add(done + std::countr_zero(bits));
  }
  for (; done < count; ++done) {
    if (values[done] > limit) add(done);
  }
  return out;
}

}  // namespace

Byte* pack_row(const Byte* HWY_RESTRICT values, int count, Byte* HWY_RESTRICT out) {
  std::uint16_t lit = 0;
  std::uint16_t large = 0;
  for (int i = 0; i < count; ++i) {
    lit += values[i] > 0 ? 1 : 0;
    large += values[i] > 15 ? 1 : 0;
  }
  const int half = (count + 1) / 2;
  if (3 * lit <= std::min(count, half + 3 * large)) {
    *out++ = 0;
    return list_above(values, count, 0, out);
  }
  if (half + 3 * large >= count) {
    *out++ = 8;
    return std::copy_n(values, count, out);
  }
  *out++ = 4;
  for (int i = 0; i < count - half; ++i)
    out[i] = static_cast<Byte>((values[i] & 15) | values[half + i] << 4);
  if (count % 2 == 1) out[half - 1] = values[half - 1];
  return large == 0 ? out + half : list_above(values, count, 15, out + half);
}

void unpack_row(const Byte* HWY_RESTRICT in, const Byte* end, int count, Byte* HWY_RESTRICT out) {
  if (*in++ == 0) {
    std::fill_n(out, count, 0);
  } else {
    const int half = (count + 1) / 2;
    for (int i = 0; i < half; ++i) out[i] = in[i] & 15;
    for (int i = 0; i < half; ++i) out[half + i] = in[i] >> 4;
    in += half;
  }
  for (; in < end; in += 3) out[in[0] | in[1] << 8] = in[2];
}

}  // namespace assay::stem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::stem {

HWY_EXPORT(pack_row);
HWY_EXPORT(unpack_row);

PackedBlock::PackedBlock(const Value* values, Index stride, Index pixels, Shape rows,
                         Value* scratch)
    : shape_(rows), starts_(pixels * rows.rows + 1) {
  Value* end = scratch;
  Index* start = starts_.data();
  for (Index pixel = 0; pixel < pixels; ++pixel) {
    for (Index row = 0; row < rows.rows; ++row) {
      end = HWY_DYNAMIC_DISPATCH(pack_row)(values + pixel * stride + row * rows.columns,
                                           static_cast<int>(rows.columns), end);
      *++start = end - scratch;
    }
  }
  bytes_ = allocate_pages<Value>(end - scratch);
  std::copy(scratch, end, bytes_.get());
}

const PackedBlock::Value* PackedBlock::row(Index pixel, Index row, Value* scratch) const {
  const Index* start = &starts_[pixel * shape_.rows + row];
  const Value* first = &bytes_[start[0]];
  if (*first == 8) return first + 1;
  HWY_DYNAMIC_DISPATCH(unpack_row)
  (first, bytes_.get() + start[1], static_cast<int>(shape_.columns), scratch);
  return scratch;
}

std::span<const std::byte> PackedBlock::stored(Index pixel, Index row) const {
  const Index* start = &starts_[pixel * shape_.rows + row];
  return std::as_bytes(std::span(&bytes_[start[0]], start[1] - start[0]));
}

Index PackedBlock::bytes_of(Index pixel) const {
  return starts_[(pixel + 1) * shape_.rows] - starts_[pixel * shape_.rows] +
         Index{sizeof(Index)} * shape_.rows;
}

}  // namespace assay::stem
#endif
