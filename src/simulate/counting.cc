#include "simulate/counting.h"

#include <boost/random/mersenne_twister.hpp>
#include <boost/random/poisson_distribution.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

namespace assay::simulate {
namespace {

// The standard's sequence. Boost's refills its state without branching, which is much quicker.
using Bits = boost::random::mt19937_64;

double draw_uniform(Bits& bits) {
  return static_cast<double>(static_cast<std::int64_t>(bits() >> 11)) * 0x1p-53;
}

// Nearly every pixel expects a few electrons at most. Those count the uniform factors that keep
// their product above exp(-mean), and the usual answer of none needs no exponential.
Index draw_poisson(double mean, Bits& bits) {
  constexpr double kFew = 12;
  if (mean >= kFew) return boost::random::poisson_distribution<Index>(mean)(bits);
  double product = draw_uniform(bits);
  if (product <= 1 - mean) return 0;
  Index count = 0;
  for (const double none = std::exp(-mean); product > none; ++count) product *= draw_uniform(bits);
  return count;
}

}  // namespace

template <typename Count>
void draw_counts(std::span<const float> shares, const Options& options, Index frame,
                 std::byte* out) {
  constexpr Index kLargest = std::numeric_limits<Count>::max() - 1;
  const Index largest = std::min(options.clip.value_or(kLargest), kLargest);
  std::seed_seq seeds{options.seed, options.seed >> 32, static_cast<std::uint64_t>(frame)};
  Bits bits(seeds);
  for (const float share : shares) {
    const Index drawn = share > 0 ? draw_poisson(options.electrons * share, bits) : 0;
    const auto count = static_cast<Count>(std::min(drawn + options.dark_offset, largest));
    std::memcpy(out, &count, sizeof count);
    out += sizeof count;
  }
}

template void draw_counts<std::uint16_t>(std::span<const float>, const Options&, Index, std::byte*);
template void draw_counts<std::uint32_t>(std::span<const float>, const Options&, Index, std::byte*);

}  // namespace assay::simulate
