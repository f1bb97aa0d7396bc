#pragma once

#include <map>
#include <string>
#include <vector>

#include "assay/msrm/data.h"

namespace assay::msrm {

// Each modality's delay, from the canonical correlations between modalities. Only differences mean
// anything, so the delays sum to zero.
struct LagScan {
  std::map<std::string, double> delays = {};
  double prominence = 0;   // of the weakest peak
  std::string doubt = {};  // why the delays should not be used, or nothing
};

LagScan scan_lags(const Data& data, double max_lag_s = 15);

// Where a search ended.
struct Optimum {
  std::map<std::string, double> peak_delays = {};
  double excess = 0;  // of its objective over the best one's, as a log probability
};

// Whether the data hold a learned lag, by comparison with the same streams shifted in time.
struct LagVerdict {
  std::string modality;
  std::string against = {};  // the modality that it was compared with
  bool supported = false;
  double p_value = 1;
  std::vector<Optimum> rivals = {};  // that put this modality's peak elsewhere, the best first
};

}  // namespace assay::msrm
