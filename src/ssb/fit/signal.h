#pragma once

#include "ssb/fit/checks.h"
#include "ssb/fit/constraints.h"
#include "ssb/fit/prepared_scan.h"
#include "ssb/fit/ranking.h"

// The search for optics from no start.
namespace assay::ssb {

// The outcome of searching half of a set of samples.
struct Attempt {
  Drawn drawn;
  Model first_order;
  Model full;
  double signal = 0;               // the score on the other half
  std::vector<Model> others = {};  // further starts of first order, which may lead to rivals

  [[nodiscard]] bool has_signal() const { return signal >= kSignalThreshold; }
};

// Searches `strongest` and, if they show no signal, the low frequencies too.
Attempt find_signal(const PreparedScan& prepared, const Constraints& constraints,
                    const FrequencyRanking& ranking, const Drawn& strongest);

// Searches only these.
Attempt search_strongest(const PreparedScan& prepared, const Constraints& constraints,
                         const Drawn& strongest);

// The low frequencies that stand in for them.
Drawn draw_low_band(const PreparedScan& prepared, const FrequencyRanking& ranking);

// The same attempt, with each sample at the alias that its optics explain best.
Attempt place_aliases(const PreparedScan& prepared, const Constraints& constraints,
                      Attempt attempt);

}  // namespace assay::ssb
