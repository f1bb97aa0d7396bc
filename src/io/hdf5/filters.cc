#include "io/hdf5/filters.h"

#include <hdf5.h>
#include <lz4.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/byte_order.h"
#include "core/memory.h"
#include "io/hdf5/bit_planes.h"

extern "C" {
#include <lzf.h>
}

namespace assay::io {
namespace {

using Input = std::span<const std::uint8_t>;
using Output = std::span<std::uint8_t>;

constexpr int kLzfFilter = 32000;
constexpr unsigned kBitshuffleAlone = 0;
constexpr Index kHeaderBytes = 12;  // the decoded size in 8 bytes, then the block size in 4
constexpr Index kBitshuffleBlockBytes = 8192;
constexpr Index kMaxChunkBytes = Index{1} << 32;  // HDF5's own limit

// The block size in the header that both LZ4 filters share, or 0 if the header is wrong.
Index take_header(Input& in, Output out) {
  if (std::ssize(in) < kHeaderBytes || read_big_endian(in.first(8)) != std::ssize(out)) return 0;
  const Index block_bytes = read_big_endian(in.subspan(8, 4));
  in = in.subspan(kHeaderBytes);
  return block_bytes;
}

// The next length-prefixed block, or nothing if it runs past the end.
Input take_block(Input& in) {
  if (in.size() < 4 || read_big_endian(in.first(4)) > std::ssize(in) - 4) return {};
  const Input block = in.subspan(4, read_big_endian(in.first(4)));
  in = in.subspan(4 + block.size());
  return block;
}

bool decode_lz4(Input in, Output out) {
  const Index block_bytes = take_header(in, out);
  if (block_bytes == 0) return false;
  for (Index done = 0; done < std::ssize(out); done += block_bytes) {
    const Index bytes = std::min(block_bytes, std::ssize(out) - done);
    const Input block = take_block(in);
    if (std::ssize(block) == bytes) {  // stored as it was, because it would not shrink
      std::memcpy(out.data() + done, block.data(), bytes);
    } else if (!expand_lz4(block, out.data() + done, bytes)) {
      return false;
    }
  }
  return true;
}

// The parameters are two of version, the element's size, the block's, and the compressor.
unsigned compressor_of(const Filter& bitshuffle) {
  return bitshuffle.parameters.size() > 4 ? bitshuffle.parameters[4] : kBitshuffleAlone;
}

// With no compressor there is no header to give it.
Index plain_block_bytes(const Filter& bitshuffle) {
  constexpr Index kFewestElements = 128;
  const Index size = bitshuffle.parameters[2];
  const Index given = bitshuffle.parameters.size() > 3 ? bitshuffle.parameters[3] : 0;
  return size *
         (given > 0 ? given : std::max(kBitshuffleBlockBytes / size / 8 * 8, kFewestElements));
}

bool expand_planes(unsigned compressor, Input& in, std::uint8_t* planes, Index bytes) {
  if (compressor == kBitshuffleAlone) {
    if (std::ssize(in) < bytes) return false;
    std::memcpy(planes, in.data(), bytes);
    in = in.subspan(bytes);
    return true;
  }
  const Input block = take_block(in);
  if (compressor == kBitshuffleWithLz4) return expand_lz4(block, planes, bytes);
  return ZSTD_decompress(planes, bytes, block.data(), block.size()) ==
         static_cast<std::size_t>(bytes);
}

bool decode_bitshuffle(const Filter& filter, Input in, Output out) {
  const Index size = filter.parameters[2];
  if (size == 0 || size > kBitshuffleBlockBytes) return false;
  const unsigned compressor = compressor_of(filter);
  const Index block_bytes =
      compressor == kBitshuffleAlone ? plain_block_bytes(filter) : take_header(in, out);
  const Index group = 8 * size;
  if (block_bytes == 0 || block_bytes % group != 0) return false;
  const Index shuffled_bytes = std::ssize(out) / group * group;
  Buffer<std::uint8_t> planes(std::min(block_bytes, shuffled_bytes));
  for (Index done = 0; done < shuffled_bytes; done += block_bytes) {
    const Index bytes = std::min(block_bytes, shuffled_bytes - done);
    if (!expand_planes(compressor, in, planes.data(), bytes)) return false;
    from_bit_planes(planes.data(), bytes / size, size, out.data() + done);
  }
  const Output rest = out.subspan(shuffled_bytes);  // up to seven elements, stored as they were
  if (in.size() < rest.size()) return false;
  std::ranges::copy(in.first(rest.size()), rest.begin());
  return true;
}

bool decode_byte_shuffle(Input in, Index size, Output out) {
  if (size == 0 || in.size() != out.size() || std::ssize(out) % size != 0) return false;
  const Index count = std::ssize(out) / size;
  for (Index byte = 0; byte < size; ++byte) {
    for (Index i = 0; i < count; ++i) out[i * size + byte] = in[byte * count + i];
  }
  return true;
}

bool decode(const Filter& filter, Input in, Output out) {
  uLongf inflated = out.size();
  switch (filter.id) {
    case kBitshuffleFilter:
      return decode_bitshuffle(filter, in, out);
    case kLz4Filter:
      return decode_lz4(in, out);
    case kLzfFilter:
      return !in.empty() &&
             lzf_decompress(in.data(), in.size(), out.data(), out.size()) == out.size();
    case H5Z_FILTER_SHUFFLE:
      return decode_byte_shuffle(in, filter.parameters[0], out);
    default:
      return uncompress(out.data(), &inflated, in.data(), in.size()) == Z_OK &&
             inflated == out.size();
  }
}

using LibraryMemory = std::unique_ptr<void, decltype(&H5free_memory)>;

// LZF does not record its decoded size, which after another filter is not the chunk's. Returns it,
// or 0.
Index expand_lzf(const Filter& filter, Input in, LibraryMemory& out) {
  for (Index room = std::max(filter.parameters[2], 64U); room < kMaxChunkBytes && !in.empty();
       room *= 2) {
    out.reset(H5allocate_memory(room, false));
    if (!out) break;
    if (const Index got = lzf_decompress(in.data(), in.size(), out.get(), room)) return got;
    if (errno != E2BIG) break;
  }
  return 0;
}

Index expand_sized(const Filter& filter, Input in, LibraryMemory& out) {
  const bool plain = filter.id == kBitshuffleFilter && compressor_of(filter) == kBitshuffleAlone;
  if (!plain && std::ssize(in) < kHeaderBytes) return 0;
  const Index size = plain ? std::ssize(in) : read_big_endian(in.first(8));
  if (size <= 0 || size > kMaxChunkBytes) return 0;
  out.reset(H5allocate_memory(size, false));
  return out && decode(filter, in, Output(static_cast<std::uint8_t*>(out.get()), size)) ? size : 0;
}

// Follows HDF5's contract for a filter: replace the buffer and return its size, or return 0.
template <int kId>
std::size_t run_for_hdf5(unsigned flags, std::size_t parameter_count, const unsigned* parameters,
                         std::size_t bytes, std::size_t* capacity, void** buffer) try {
  const Filter filter{kId, {parameters, parameters + parameter_count}};
  const Input in(static_cast<const std::uint8_t*>(*buffer), bytes);
  if ((flags & H5Z_FLAG_REVERSE) == 0 || !can_decode(filter)) return 0;
  LibraryMemory out(nullptr, H5free_memory);
  const Index decoded = (kId == kLzfFilter ? expand_lzf : expand_sized)(filter, in, out);
  if (decoded == 0) return 0;
  H5free_memory(*buffer);
  *buffer = out.release();
  return *capacity = decoded;
} catch (const std::bad_alloc&) {
  return 0;
}

template <int kId>
void register_filter(const char* name) {
  // Unlike H5Zfilter_avail, this looks only at what is registered and loads no plugin.
  unsigned abilities = 0;
  if (H5Zget_filter_info(kId, &abilities) >= 0) return;
  // HDF5 will not create a dataset whose filter has no encoder, even to take ready-made chunks.
  const H5Z_class2_t filter{H5Z_CLASS_T_VERS, kId, 1, 1, name, nullptr, nullptr, run_for_hdf5<kId>};
  H5Zregister(&filter);
}

}  // namespace

bool expand_lz4(Input block, std::uint8_t* out, Index bytes) {
  return !block.empty() && bytes <= LZ4_MAX_INPUT_SIZE && block.size() <= LZ4_MAX_INPUT_SIZE &&
         LZ4_decompress_safe(reinterpret_cast<const char*>(block.data()),
                             reinterpret_cast<char*>(out), static_cast<int>(block.size()),
                             static_cast<int>(bytes)) == bytes;
}

bool can_decode(const Filter& filter) {
  const auto& parameters = filter.parameters;
  switch (filter.id) {
    case kBitshuffleFilter:
      return parameters.size() >= 3 && (compressor_of(filter) == kBitshuffleAlone ||
                                        compressor_of(filter) == kBitshuffleWithLz4 ||
                                        compressor_of(filter) == kBitshuffleWithZstd);
    case kLzfFilter:  // two versions, then the chunk's size
      return parameters.size() >= 3;
    case H5Z_FILTER_SHUFFLE:  // element size
      return !parameters.empty();
    default:
      return filter.id == kLz4Filter || filter.id == H5Z_FILTER_DEFLATE;
  }
}

bool decode_chunk(std::span<const Filter> pipeline, unsigned skipped, Input chunk, Output out) {
  std::vector<const Filter*> applied;
  for (std::size_t i = 0; i < pipeline.size(); ++i) {
    if ((skipped >> i & 1) == 0) applied.push_back(&pipeline[i]);
  }
  if (applied.empty()) {
    if (chunk.size() != out.size()) return false;
    std::ranges::copy(chunk, out.begin());
  }
  std::vector<std::uint8_t> between;
  for (auto filter = applied.rbegin(); filter != applied.rend(); ++filter) {
    if (filter != applied.rbegin()) {
      between.assign(out.begin(), out.end());
      chunk = between;
    }
    if (!decode(**filter, chunk, out)) return false;
  }
  return true;
}

std::vector<std::uint8_t> encode_bitshuffle_lz4(Input elements, Index size) {
  std::vector<std::uint8_t> out(kHeaderBytes);
  write_big_endian(std::ssize(elements), Output(out).first(8));
  write_big_endian(kBitshuffleBlockBytes, Output(out).subspan(8));
  const Index shuffled_bytes = std::ssize(elements) / (8 * size) * (8 * size);
  std::vector<std::uint8_t> planes(kBitshuffleBlockBytes);
  std::vector<std::uint8_t> block(4 + LZ4_COMPRESSBOUND(kBitshuffleBlockBytes));
  for (Index done = 0; done < shuffled_bytes; done += kBitshuffleBlockBytes) {
    const Index bytes = std::min(kBitshuffleBlockBytes, shuffled_bytes - done);
    to_bit_planes(elements.data() + done, bytes / size, size, planes.data());
    const int length = LZ4_compress_default(
        reinterpret_cast<const char*>(planes.data()), reinterpret_cast<char*>(block.data() + 4),
        static_cast<int>(bytes), static_cast<int>(block.size() - 4));
    write_big_endian(length, Output(block).first(4));
    out.insert(out.end(), block.begin(), block.begin() + 4 + length);
  }
  out.insert(out.end(), elements.begin() + shuffled_bytes, elements.end());
  return out;
}

void register_filters() {
  register_filter<kBitshuffleFilter>("bitshuffle");
  register_filter<kLz4Filter>("lz4");
  register_filter<kLzfFilter>("lzf");
}

}  // namespace assay::io
