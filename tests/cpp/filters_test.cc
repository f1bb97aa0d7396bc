#include "io/hdf5/filters.h"

#include "io/hdf5/bit_planes.h"
#include "support.h"

namespace assay::testing {
namespace {

using Bytes = std::vector<std::uint8_t>;

// With `sparse`, only the lowest byte of most elements is set, as with electron counts.
Bytes random_elements(Index count, Index size, bool sparse) {
  std::mt19937 random(count);
  Bytes bytes(count * size);
  for (Index i = 0; i < std::ssize(bytes); ++i) {
    if (!sparse || i % size == 0 || random() % 700 == 0) bytes[i] = random();
  }
  return bytes;
}

bool decode_bitshuffle(const Bytes& chunk, Index size, Bytes& out) {
  const io::Filter filter{io::kBitshuffleFilter,
                          {0, 3, static_cast<unsigned>(size), 0, io::kBitshuffleWithLz4}};
  return io::decode_chunk({&filter, 1}, 0, chunk, out);
}

class Bitshuffle : public OnEveryTarget {};
ASSAY_ON_EVERY_TARGET(Bitshuffle);

TEST_P(Bitshuffle, PlanesFollowTheDefinition) {
  for (const Index size : {1, 2, 4, 8}) {
    for (const Index count : {8, 120, 128, 136, 256, 776}) {
      const Bytes elements = random_elements(count, size, count > 200);
      Bytes expected(elements.size());
      for (Index i = 0; i < count; ++i) {
        for (Index bit = 0; bit < 8 * size; ++bit) {
          expected[(bit * count + i) / 8] |= (elements[i * size + bit / 8] >> (bit % 8) & 1)
                                             << (i % 8);
        }
      }
      Bytes actual(elements.size());
      io::to_bit_planes(elements.data(), count, size, actual.data());
      EXPECT_EQ(actual, expected) << count << " of size " << size;
      io::from_bit_planes(expected.data(), count, size, actual.data());
      EXPECT_EQ(actual, elements) << count << " of size " << size;
    }
  }
}

TEST_P(Bitshuffle, AnyLengthSurvivesARoundTrip) {
  for_any_case([](auto any) {
    const Index size = Index{1} << any(0, 4);
    const bool sparse = any(0, 2) == 0;
    const Bytes elements = random_elements(any(1, 20000), size, sparse);
    Bytes decoded(elements.size());
    EXPECT_TRUE(decode_bitshuffle(io::encode_bitshuffle_lz4(elements, size), size, decoded));
    EXPECT_TRUE(decoded == elements);
  });
}

TEST(Filters, ACutOffChunkIsAlwaysNoticed) {
  const Bytes elements = random_elements(4099, 2, true);
  const Bytes chunk = io::encode_bitshuffle_lz4(elements, 2);
  Bytes decoded(elements.size());
  for (Index length = 0; length < std::ssize(chunk);
       length += length + 20 < std::ssize(chunk) ? 7 : 1) {
    EXPECT_FALSE(decode_bitshuffle({chunk.begin(), chunk.begin() + length}, 2, decoded)) << length;
  }
}

TEST(Filters, AWrongHeaderIsAlwaysNoticed) {
  const Bytes elements = random_elements(9000, 2, true);
  Bytes decoded(elements.size());
  for (Index position = 0; position < 16; ++position) {
    Bytes chunk = io::encode_bitshuffle_lz4(elements, 2);
    chunk[position] ^= 0x81;
    EXPECT_FALSE(decode_bitshuffle(chunk, 2, decoded)) << position;
  }
}

TEST(Filters, Lz4KeepsBlocksThatWouldNotShrink) {
  const Bytes chunk{0, 0, 0, 0, 0, 0, 0, 5, 0, 0, 0, 3, 0, 0, 0, 3, 7, 8, 9, 0, 0, 0, 2, 1, 2};
  const io::Filter lz4{32004, {}};
  Bytes decoded(5);
  ASSERT_TRUE(io::decode_chunk({&lz4, 1}, 0, chunk, decoded));
  EXPECT_EQ(decoded, (Bytes{7, 8, 9, 1, 2}));
}

TEST(Filters, ASkippedFilterIsNotUndone) {
  const io::Filter lz4{32004, {}};
  const Bytes chunk{4, 5, 6};
  Bytes decoded(3);
  ASSERT_TRUE(io::decode_chunk({&lz4, 1}, 1, chunk, decoded));
  EXPECT_EQ(decoded, chunk);
}

}  // namespace
}  // namespace assay::testing
