#include "msrm/survey/lag_judge.h"

#include <fmt/format.h>

#include "core/numbers.h"
#include "msrm/catalog.h"

namespace assay::msrm {
namespace {

constexpr Index kShifts = 999;
constexpr double kLargestPValue = 0.025;
// Of that chance, what goes to links with other learned lags, of which only a few are tried.
constexpr double kIndirectShare = 0.2;
constexpr std::size_t kMostIndirectPartners = 4;
constexpr double kCloseSecond = 0.5;  // of the highest peak's prominence
constexpr std::size_t kMostStarts = 4;
constexpr std::size_t kMostRivals = 3;
constexpr double kCloseRival = 3;

// The rms distance of its energy from its peak.
double spread_of(const Kernel& kernel) {
  if (kernel.family == Family::identity) return 0;
  const auto [first, last] = kernel.support();
  const VectorXd lags = VectorXd::LinSpaced(1000, first, last);
  const VectorXd energy = view(kernel.evaluate(span_of(lags))).cwiseAbs2();
  return std::sqrt(energy.dot((lags.array() - kernel.peak_delay()).square().matrix()) /
                   energy.sum());
}

double at_any_delay(const Link& link, const std::string&, const std::string&) {
  return link.p_value(0, INFINITY);
}

void move_peak(const Response& response, double peak_delay, Kernel& kernel) {
  double& lag = kernel.parameters.back() += peak_delay - kernel.peak_delay();
  if (const auto given = response.bounds.find("lag"); given != response.bounds.end())
    lag = std::clamp(lag, given->second[0], given->second[1]);
}

}  // namespace

bool learns_lag(const Response& response) {
  return response.estimate && !response.kernel.parameters.empty() &&
         !response.fixed.contains("lag");
}

bool has_relative_lag(const Responses& responses) {
  return reference_modalities(responses).size() < responses.size();
}

std::vector<std::string> reference_modalities(const Responses& responses) {
  std::vector<std::string> names;
  for (const auto& [modality, response] : responses) {
    if (!learns_lag(response)) names.push_back(modality);
  }
  if (names.empty() && !responses.empty()) names.push_back(responses[0].first);
  return names;
}

std::map<std::string, double> peak_delays(const Kernels& kernels) {
  std::map<std::string, double> delays;
  for (const auto& [modality, kernel] : kernels) delays[modality] = kernel.peak_delay();
  return delays;
}

LagJudge::LagJudge(Signals signals, Responses responses)
    : signals_(std::move(signals)),
      responses_(std::move(responses)),
      reach_s_(usual_reach(signals_)) {}

const Link& LagJudge::link(const std::string& partner, const std::string& modality) {
  const Response& response = response_of(responses_, modality);
  const Kernel start = response.initial_kernel();
  const double offset = start.peak_delay() - start.lag() -
                        response_of(responses_, partner).initial_kernel().peak_delay();
  const auto [low, high] = response.parameter_bounds().back();
  const double reach = std::max({reach_s_, std::abs(low + offset), std::abs(high + offset)});
  return links_
      .try_emplace({partner, modality}, signals_[partner], signals_[modality], reach, kShifts)
      .first->second;
}

std::vector<LagVerdict> LagJudge::tie_to_references(const Test& test) {
  const std::vector<std::string> references = reference_modalities(responses_);
  const std::size_t learned = responses_.size() - references.size();
  // The p-value is scaled by the number of chances that the modality gets.
  const auto try_partner = [&](LagVerdict& verdict, const std::string& partner, double chances) {
    const double p = chances * test(link(partner, verdict.modality), partner, verdict.modality);
    if (p < verdict.p_value) verdict = {verdict.modality, partner, p <= kLargestPValue, p};
  };
  std::vector<LagVerdict> verdicts;
  for (const auto& [modality, response] : responses_) {
    if (position(references, modality) < std::ssize(references)) continue;
    LagVerdict& verdict = verdicts.emplace_back(LagVerdict{modality, references[0]});
    for (const std::string& reference : references)
      try_partner(verdict, reference,
                  static_cast<double>(references.size()) / (learned > 1 ? 1 - kIndirectShare : 1));
  }
  const std::size_t partners =
      std::min(std::max<std::size_t>(learned, 1) - 1, kMostIndirectPartners);
  for (std::size_t next = 0; next < partners; ++next) {
    const auto open = std::ranges::stable_partition(verdicts, &LagVerdict::supported);
    if (!verdicts[next].supported) break;
    for (LagVerdict& verdict : open) {
      LagVerdict trial = verdict;
      try_partner(trial, verdicts[next].modality, static_cast<double>(partners) / kIndirectShare);
      if (trial.supported) verdict = trial;
    }
  }
  std::ranges::stable_partition(verdicts, &LagVerdict::supported);
  return verdicts;
}

std::vector<Kernels> LagJudge::suggest_starts() {
  Kernels best;
  for (const auto& [modality, response] : responses_) best[modality] = response.initial_kernel();
  const std::vector<LagVerdict> ties = tie_to_references(at_any_delay);
  std::vector<std::pair<std::string, double>> seconds;
  bool found = false;
  for (const LagVerdict& tie : ties) {
    const std::vector<Link::Peak> peaks = link(tie.against, tie.modality).peaks();
    if (peaks.empty()) continue;
    found = true;
    const double origin = best.at(tie.against).peak_delay();
    move_peak(response_of(responses_, tie.modality), origin + peaks[0].delay, best[tie.modality]);
    for (const Link::Peak& peak : std::span(peaks).subspan(1)) {
      if (tie.supported && peak.prominence > kCloseSecond * peaks[0].prominence)
        seconds.emplace_back(tie.modality, origin + peak.delay);
    }
  }
  std::vector<Kernels> starts(found ? 1 : 0, best);
  for (const auto& [modality, delay] : seconds) {
    if (starts.size() == kMostStarts) break;
    move_peak(response_of(responses_, modality), delay, starts.emplace_back(best)[modality]);
  }
  return starts;
}

std::map<std::string, double> LagJudge::explained_shares() {
  std::map<std::string, double> shares;
  for (const LagVerdict& tie : tie_to_references(at_any_delay))
    shares[tie.modality] = std::min(link(tie.against, tie.modality).best_score(), 1.0);
  return shares;
}

std::vector<LagVerdict> LagJudge::judge(const Kernels& fitted, std::vector<Optimum> optima) {
  const Optimum found{peak_delays(fitted)};
  const auto delay = [](const Optimum& at, const std::string& partner, const std::string& own) {
    return at.peak_delays.at(own) - at.peak_delays.at(partner);
  };
  std::vector<LagVerdict> verdicts =
      tie_to_references([&](const Link& link, const std::string& partner, const std::string& own) {
        // A skewed response moves the correlation's peak, but a wide one must not excuse any lag.
        const double spread = std::hypot(spread_of(fitted.at(partner)), spread_of(fitted.at(own)));
        return link.p_value(delay(found, partner, own),
                            link.resolution_s() + std::min(spread, 2 * link.resolution_s()));
      });
  std::ranges::stable_sort(optima, {}, &Optimum::excess);
  for (LagVerdict& verdict : verdicts) {
    for (const Optimum& optimum : optima) {
      const auto is_at = [&](const Optimum& known) {
        return std::abs(delay(known, verdict.against, verdict.modality) -
                        delay(optimum, verdict.against, verdict.modality)) <
               link(verdict.against, verdict.modality).resolution_s();
      };
      if (verdict.rivals.size() < kMostRivals && !is_at(found) &&
          std::ranges::none_of(verdict.rivals, is_at))
        verdict.rivals.push_back(optimum);
    }
  }
  return verdicts;
}

std::vector<std::string> describe_doubts(const std::vector<LagVerdict>& verdicts) {
  std::vector<std::string> sentences;
  for (const auto& [modality, against, supported, p_value, rivals] : verdicts) {
    if (!supported) {
      sentences.push_back(fmt::format(
          "The data do not support the lag of '{}': shifted in time, it follows '{}' about as well "
          "(p = {:.2g}). Do not report it.",
          modality, against, p_value));
    } else if (!rivals.empty() && rivals[0].excess < kCloseRival) {
      sentences.push_back(fmt::format(
          "The lag of '{}' has a rival that fits about as well, with its peak {:.3g} s after that "
          "of '{}'.",
          modality, rivals[0].peak_delays.at(modality) - rivals[0].peak_delays.at(against),
          against));
    }
  }
  return sentences;
}

}  // namespace assay::msrm
