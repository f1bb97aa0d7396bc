#include "msrm/lag_scan.h"

#include <cmath>
#include <optional>

#include "core/numbers.h"
#include "msrm/algebra.h"
#include "msrm/catalog.h"
#include "msrm/cpu/products.h"

namespace assay::msrm {
namespace {

constexpr double kStep = 0.25;
constexpr Index kComponents = 2;
constexpr Index kMostFeatures = 64;
constexpr double kMostSamples = 1 << 24;
constexpr double kLeastProminence = 0.03;
constexpr double kMostDisagreement = 1;

// By run. Each is zero outside what its stream observed.
using Signal = std::map<Index, MatrixXd>;

MatrixXd spread_features(const Catalog::Entry& entry, const Scaling& scaling) {
  const Stream& stream = entry.stream;
  MatrixXd values(stream.times.size(), std::min(kMostFeatures, stream.features));
  for (Index j = 0; j < values.cols(); ++j) {
    const Index f = j * stream.features / values.cols();
    for (Index row = 0; row < values.rows(); ++row) {
      const double value = stream.values[row * stream.features + f];
      values(row, j) = stream.observed(row, f) ? (value - scaling.mean[f]) / scaling.scale[f] : 0;
    }
  }
  return values;
}

MatrixXd resample(std::span<const double> times, const MatrixXd& values, Interval domain) {
  const auto count = static_cast<Index>((domain[1] - domain[0]) / kStep) + 1;
  MatrixXd samples = MatrixXd::Zero(count, values.cols());
  for (Index i = 0, row = 1; i < count && times.size() > 1; ++i) {
    const double time = domain[0] + kStep * static_cast<double>(i);
    if (time < times.front() || time > times.back()) continue;
    while (times[row] < time) ++row;
    const double share = (time - times[row - 1]) / (times[row] - times[row - 1]);
    samples.row(i) = (1 - share) * values.row(row - 1) + share * values.row(row);
  }
  return samples;
}

// The leading components of a pair, made orthonormal on the fine clock, so that the squared
// canonical correlations of two pairs sum to the squared norm of their cross-products.
Signal components(const Catalog& catalog, const Catalog::Pair& pair, const Scaling& scaling) {
  const auto gram = [](const Signal& signal) {
    const Index width = signal.begin()->second.cols();
    MatrixXd sum = MatrixXd::Zero(width, width);
    for (const auto& [run, values] : signal) sum += cpu::inner_products(values, values);
    return symmetric_spectrum(sum);
  };
  Signal signal;
  for (const Index stream : pair.streams)
    signal[catalog.entries[stream].run] = spread_features(catalog.entries[stream], scaling);
  const MatrixXd axes = gram(signal).vectors.rightCols(std::min(kComponents, pair.features));
  for (const Index stream : pair.streams) {
    const Catalog::Entry& entry = catalog.entries[stream];
    signal[entry.run] = resample(entry.stream.times, cpu::product(signal[entry.run], axes),
                                 catalog.domains[entry.run]);
  }
  auto [powers, whitener] = gram(signal);
  for (Index i = 0; i < powers.size(); ++i)
    whitener.col(i) *= powers[i] > 1e-10 * powers.maxCoeff() ? 1 / std::sqrt(powers[i]) : 0;
  for (auto& [run, values] : signal) values = cpu::product(values, whitener);
  return signal;
}

// For `late` trailing `early` by -reach..reach samples.
VectorXd correlate(const Signal& early, const Signal& late, Index reach) {
  VectorXd scores(2 * reach + 1);
  for (Index shift = -reach; shift <= reach; ++shift) {
    MatrixXd cross = MatrixXd::Zero(early.begin()->second.cols(), late.begin()->second.cols());
    for (const auto& [run, values] : early) {
      const Index count = values.rows() - std::abs(shift);
      if (count <= 0 || !late.contains(run)) continue;
      cross += cpu::inner_products(values.middleRows(std::max<Index>(0, -shift), count),
                                   late.at(run).middleRows(std::max<Index>(0, shift), count));
    }
    scores[shift + reach] = cross.squaredNorm();
  }
  return scores;
}

// Within participants where some have both modalities, and otherwise across them.
VectorXd mean_scores(const Catalog& catalog, const std::vector<Signal>& signals, Index early,
                     Index late, Index reach) {
  VectorXd sum = VectorXd::Zero(2 * reach + 1);
  double count = 0;
  for (const bool within : {true, false}) {
    for (std::size_t a = 0; a < signals.size(); ++a) {
      for (std::size_t b = 0; b < signals.size(); ++b) {
        if (catalog.pairs[a].modality != catalog.modalities[early] ||
            catalog.pairs[b].modality != catalog.modalities[late] ||
            within != (catalog.pairs[a].participant == catalog.pairs[b].participant))
          continue;
        sum += correlate(signals[a], signals[b], reach);
        ++count;
      }
    }
    if (count > 0) break;
  }
  return sum / count;
}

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
  require_range("largest lag", max_lag_s, 2 * kStep, 1000, "s");
  Context context({.threads = 1});
  const Catalog catalog(data, context);
  for (const auto [first, last] : catalog.domains) {
    if (last - first > kStep * kMostSamples) return {.doubt = "a run is too long to scan"};
  }
  const std::vector<Scaling> scalings = catalog.scalings(context);
  std::vector<Signal> signals;
  for (const Catalog::Pair& pair : catalog.pairs)
    signals.push_back(components(catalog, pair, scalings[signals.size()]));

  const auto reach = static_cast<Index>(max_lag_s / kStep);
  std::vector<Peak> peaks;
  bool at_edge = false;
  for (Index late = 0; late < std::ssize(catalog.modalities); ++late) {
    for (Index early = 0; early < late; ++early) {
      const VectorXd scores = mean_scores(catalog, signals, early, late, reach);
      Index best = 0;
      const double top = scores.maxCoeff(&best);
      auto place = static_cast<double>(best - reach);
      if (best == 0 || best == 2 * reach) {
        at_edge = true;
      } else if (const double bend = scores[best - 1] - 2 * top + scores[best + 1]; bend < 0) {
        place += (scores[best - 1] - scores[best + 1]) / (2 * bend);
      }
      peaks.push_back({early, late, kStep * place, top - median(to_vector(scores))});
    }
  }
  LagScan scan = reconcile(catalog.modalities, peaks);
  if (at_edge) scan.doubt = "a peak is at the edge of the range";
  return scan;
}

void shift_lags(const LagScan& scan, Responses& responses) {
  const auto learns_lag = [](const Response& response) {
    return response.estimate && !response.kernel.parameters.empty() &&
           !response.fixed.contains("lag");
  };
  std::optional<double> origin;
  for (const bool learned : {false, true}) {
    for (const auto& [modality, response] : responses) {
      if (!origin && scan.delays.contains(modality) && learns_lag(response) == learned)
        origin = response.initial_kernel().peak_delay() - scan.delays.at(modality);
    }
  }
  for (auto& [modality, response] : responses) {
    if (!scan.delays.contains(modality) || !learns_lag(response)) continue;
    const double shift =
        *origin + scan.delays.at(modality) - response.initial_kernel().peak_delay();
    double& lag = response.kernel.parameters.back() += shift;
    if (const auto given = response.bounds.find("lag"); given != response.bounds.end())
      lag = std::clamp(lag, given->second[0], given->second[1]);
  }
}

}  // namespace assay::msrm
