#include <algorithm>

#include "core/reject.h"
#include "io/hdf5/filters.h"
#include "live/sources/sink.h"

namespace assay::live {

void unpack(const StreamFrame& frame, std::vector<std::uint8_t>& values) {
  const auto [rows, columns] = frame.shape;
  const Index size = size_of(frame.type);
  if (std::min(rows, columns) < 1 || std::max(rows, columns) > kMaxDetectorSide ||
      frame.shape.size() * size > kMaxMessageBytes)
    reject("A frame cannot be {} x {}.", rows, columns);
  values.resize(frame.shape.size() * size);
  std::vector<io::Filter> pipeline;
  if (frame.packing == Packing::lz4) pipeline.push_back({io::kLz4Filter, {}});
  if (frame.packing == Packing::bitshuffle_lz4)
    pipeline.push_back(
        {io::kBitshuffleFilter, {0, 0, static_cast<unsigned>(size), 0, io::kBitshuffleWithLz4}});
  const bool sound = frame.packing == Packing::lz4_block
                         ? io::expand_lz4(frame.bytes, values.data(), std::ssize(values))
                         : io::decode_chunk(pipeline, 0, frame.bytes, values);
  if (!sound) reject("The values of frame {} are damaged.", frame.number);
}

std::vector<Index> list_flagged(const StreamFrame& mask) {
  std::vector<std::uint8_t> values;
  unpack(mask, values);
  const Index size = size_of(mask.type);
  std::vector<Index> flagged;
  for (Index pixel = 0; pixel < mask.shape.size(); ++pixel) {
    if (std::ranges::count(Bytes(values).subspan(pixel * size, size), 0) < size)
      flagged.push_back(pixel);
  }
  return flagged;
}

}  // namespace assay::live
