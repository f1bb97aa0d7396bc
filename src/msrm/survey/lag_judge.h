#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "assay/msrm/lags.h"
#include "assay/msrm/response.h"
#include "msrm/survey/link.h"

namespace assay::msrm {

using Kernels = std::map<std::string, Kernel>;

bool learns_lag(const Response& response);
// Whether some learned lag has another modality to be measured against.
bool has_relative_lag(const Responses& responses);
// The modalities whose lags are fixed, or else the first.
std::vector<std::string> reference_modalities(const Responses& responses);

std::map<std::string, double> peak_delays(const Kernels& kernels);

// Says where lags may lie before a fit, and whether the data hold them after it.
class LagJudge {
 public:
  LagJudge(Signals signals, Responses responses);

  // The delays that are looked at, on either side of a reference's peak.
  [[nodiscard]] double reach_s() const { return reach_s_; }

  // The kernels with their lags at the correlations' highest peaks, and then at any close seconds.
  // Bounds that were given are kept to. It is empty if there are no peaks.
  [[nodiscard]] std::vector<Kernels> suggest_starts();

  // For each learned lag's modality, roughly the share of it that another one explains.
  [[nodiscard]] std::map<std::string, double> explained_shares();

  [[nodiscard]] std::vector<LagVerdict> judge(const Kernels& fitted, std::vector<Optimum> optima);

 private:
  // The link's p-value for a partner and a modality.
  using Test = std::function<double(const Link&, const std::string&, const std::string&)>;

  const Link& link(const std::string& partner, const std::string& modality);
  // Each learned lag's verdict, after that of the modality that it is measured against.
  std::vector<LagVerdict> tie_to_references(const Test& test);

  Signals signals_;
  Responses responses_;
  double reach_s_;
  std::map<std::pair<std::string, std::string>, Link> links_;
};

// A sentence for each lag that is not supported, or has a close rival.
std::vector<std::string> describe_doubts(const std::vector<LagVerdict>& verdicts);

}  // namespace assay::msrm
