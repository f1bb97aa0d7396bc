#pragma once

#include <span>

#include "ssb/fit/frequencies.h"
#include "ssb/fit/prepared_scan.h"

namespace assay::ssb {

// Ranks the frequencies of a scan and draws samples of G from it.
class FrequencyRanking {
 public:
  explicit FrequencyRanking(const PreparedScan& prepared);

  [[nodiscard]] Samples strongest(Index count) const;
  [[nodiscard]] Samples low_band(Index count) const;

  // The noise power of one value of G.
  [[nodiscard]] double noise_floor() const { return map_.noise_floor(); }

 private:
  [[nodiscard]] Samples draw(std::span<const Choice> choices) const;

  Context& context_;
  const Backend& backend_;
  const CleanScan& scan_;
  const Geometry& geometry_;
  PowerMap map_;
};

// The few strongest samples, which a result shows.
struct Strongest {
  static constexpr Index kCount = 4;

  // From samples that are in order of strength.
  static Strongest among(Samples samples, double noise_floor);
  static Strongest of(const PreparedScan& prepared);

  Samples samples;
  double noise_floor = 0;
};

}  // namespace assay::ssb
