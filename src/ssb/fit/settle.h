#pragma once

#include <optional>

#include "ssb/fit/depth.h"
#include "ssb/fit/signal.h"

namespace assay::ssb {

// How well a model accounts for all the samples.
struct Score {
  double signal = 0;                // the attempt's
  double agreement = 0;             // as a share of the samples' power
  std::optional<double> explained;  // of the power above the noise

  [[nodiscard]] bool has_signal() const { return signal >= kSignalThreshold; }
  [[nodiscard]] bool explains_too_little() const {
    return explained && *explained < kLeastExplained;
  }
};

// One peak of the agreement, with the terms that the data need there.
struct Settled {
  Model model;
  Score score;
  Samples samples;  // all of them, at the aliases that this peak gives them
  Absorption absorption = Absorption::ignored;
  double total = 0;                        // their agreement
  std::optional<DepthChoice> choice = {};  // if there was a search, and it found a signal
};

// Scores a model as it is, on samples that are at their aliases.
Settled score_model(const Backend& backend, const Drawn& drawn, const Model& model, double signal,
                    Absorption absorption);

// Fits the whole model, from the peak that an attempt found.
Settled settle(const PreparedScan& prepared, const Constraints& constraints, Attempt attempt,
               int top_order);

}  // namespace assay::ssb
