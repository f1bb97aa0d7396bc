#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "assay/core/image.h"

// The HDF5 compression filters that are decoded here, outside the library's lock and with no
// plugin.
namespace assay::io {

inline constexpr int kLz4Filter = 32004;
inline constexpr int kBitshuffleFilter = 32008;
inline constexpr unsigned kBitshuffleWithLz4 = 2;
inline constexpr unsigned kBitshuffleWithZstd = 3;

struct Filter {
  int id;
  std::vector<unsigned> parameters;
};

bool can_decode(const Filter& filter);

// Undoes `pipeline`, less the filters whose bit is set in `skipped`, so that `out` is filled
// exactly. Every stage must decode to that size. Returns false if the chunk is damaged.
bool decode_chunk(std::span<const Filter> pipeline, unsigned skipped,
                  std::span<const std::uint8_t> chunk, std::span<std::uint8_t> out);

// One bare block, which must fill `bytes` exactly.
bool expand_lz4(std::span<const std::uint8_t> block, std::uint8_t* out, Index bytes);

std::vector<std::uint8_t> encode_bitshuffle_lz4(std::span<const std::uint8_t> elements, Index size);

// Lends the decoders to HDF5, for chunks that are not whole frames.
void register_filters();

}  // namespace assay::io
