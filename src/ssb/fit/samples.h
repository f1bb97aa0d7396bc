#pragma once

#include <span>

#include "ssb/backend.h"
#include "ssb/fit/frequencies.h"

namespace assay::ssb {

// Ranks the frequencies of a scan and draws samples of G from it.
class Sampler {
 public:
  Sampler(const Context& context, const Backend& backend, const CleanScan& scan,
          const Geometry& geometry);

  [[nodiscard]] Samples strongest(Index count) const;
  [[nodiscard]] Samples low_band(Index count) const;

  // The noise power of one value of G.
  [[nodiscard]] double noise_floor() const { return map_.noise_floor(); }

 private:
  [[nodiscard]] Samples draw(std::span<const Choice> choices) const;

  int threads_;
  const Backend& backend_;
  const CleanScan& scan_;
  const Geometry& geometry_;
  PowerMap map_;
};

}  // namespace assay::ssb
