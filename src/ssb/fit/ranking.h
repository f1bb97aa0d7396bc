#pragma once

#include <span>

#include "ssb/fit/frequencies.h"
#include "ssb/fit/prepared_scan.h"

namespace assay::ssb {

// Samples of G, in order of strength unless they are a band, and the noise in them.
struct Drawn {
  Samples samples;
  Noise noise;
};

// Ranks the frequencies of a scan and draws samples of G from it.
class FrequencyRanking {
 public:
  explicit FrequencyRanking(const PreparedScan& prepared);

  [[nodiscard]] Drawn strongest(Index count) const;
  [[nodiscard]] Drawn low_band(Index count) const;

 private:
  // The first `surrounded` keep the bins around theirs.
  [[nodiscard]] Drawn draw(std::span<const Choice> choices, Index surrounded) const;

  Context& context_;
  const Backend& backend_;
  const CleanScan& scan_;
  const Geometry& geometry_;
  PowerMap map_;
};

inline constexpr Index kRefinementSamples = 200;

// An engine keeps this many of the strongest, to show and to score given optics on.
inline constexpr Index kKeptSamples = 64;
Drawn kept_part(const Drawn& strongest);

}  // namespace assay::ssb
