#include <cmath>

#include "assay/msrm/lags.h"
#include "msrm/survey/link.h"
#include "msrm/survey/survey.h"

namespace assay::msrm {
namespace {

constexpr Index kScannedFactors = 3;
constexpr double kLeastProminence = 0.03;
constexpr double kMostDisagreement = 1;

struct Peak {
  Index early;
  Index late;
  double delay;
  double prominence;
};

LagScan reconcile(const std::vector<std::string>& modalities, const std::vector<Peak>& peaks) {
  const Index count = std::ssize(modalities);
  MatrixXd normal = MatrixXd::Ones(count, count);
  VectorXd right = VectorXd::Zero(count);
  LagScan scan{.prominence = peaks.empty() ? 0 : INFINITY};
  for (const Peak& peak : peaks) {
    const VectorXd row = VectorXd::Unit(count, peak.late) - VectorXd::Unit(count, peak.early);
    const double weight = std::max(peak.prominence, 1e-9);
    normal += weight * row * row.transpose();
    right += weight * peak.delay * row;
    scan.prominence = std::min(scan.prominence, peak.prominence);
  }
  const VectorXd delays = solve_positive(normal, right);
  for (Index m = 0; m < count; ++m) scan.delays[modalities[m]] = delays[m];
  for (const Peak& peak : peaks) {
    if (std::abs(delays[peak.late] - delays[peak.early] - peak.delay) > kMostDisagreement)
      scan.doubt = "the pairs of modalities disagree";
  }
  if (scan.prominence < kLeastProminence) scan.doubt = "there is no clear peak";
  if (peaks.empty()) scan.doubt = "there is only one modality";
  return scan;
}

}  // namespace

LagScan scan_lags(const Data& data, double max_lag_s) {
  require_range("largest lag", max_lag_s, 0.5, 1000, "s");
  Context context({});
  const Catalog catalog(data, context);
  Signals signals = survey(catalog, {kScannedFactors}, context).signals;
  const std::vector<std::string>& names = catalog.modalities;
  std::vector<Peak> peaks;
  bool at_edge = false;
  for (Index late = 0; late < std::ssize(names); ++late) {
    for (Index early = 0; early < late; ++early) {
      const auto found = Link(signals[names[early]], signals[names[late]], max_lag_s, 0).peaks();
      const Link::Peak best = found.empty() ? Link::Peak{} : found[0];
      at_edge |= best.at_edge;
      peaks.push_back({early, late, best.delay, best.prominence});
    }
  }
  LagScan scan = reconcile(names, peaks);
  if (at_edge) scan.doubt = "a peak is at the edge of the range";
  return scan;
}

}  // namespace assay::msrm
