#include "simulate/counting.h"
#include "core/poisson.h"

#include <boost/random/mersenne_twister.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

namespace assay::simulate {
namespace {

// The standard's sequence. Boost's refills its state without branching, which is much quicker.
using Bits = boost::random::mt19937_64;

}  // namespace

template <typename Count>
void draw_counts(std::span<const float> shares, const Options& options, Index frame,
                 std::byte* out) {
  constexpr Index kLargest = std::numeric_limits<Count>::max() - 1;
  const Index largest = std::min(options.clip.value_or(kLargest), kLargest);
  std::seed_seq seeds{options.seed, options.seed >> 32, static_cast<std::uint64_t>(frame)};
  Bits bits(seeds);
  for (const float share : shares) {
    const Index drawn = share > 0 ? draws::poisson(bits, options.electrons * share) : 0;
    const auto count = static_cast<Count>(std::min(drawn + options.dark_offset, largest));
    std::memcpy(out, &count, sizeof count);
    out += sizeof count;
  }
}

template void draw_counts<std::uint16_t>(std::span<const float>, const Options&, Index, std::byte*);
template void draw_counts<std::uint32_t>(std::span<const float>, const Options&, Index, std::byte*);

}  // namespace assay::simulate
