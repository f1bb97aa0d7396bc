#include "msrm/regularized/settings.h"

#include <cmath>
#include <set>

#include "core/numbers.h"
#include "msrm/catalog.h"

namespace assay::msrm::regularized {
namespace {

constexpr double kHuge = 1e100;
constexpr double kTiny = 1e-300;
constexpr double kMostNodes = 1e8;

void check_numbers(const Settings& settings) {
  require_range("number of features", settings.features, 1, kMaxFactors);
  require_range("max_iter", settings.max_iter, 1, 1e9);
  require_range("n_init", settings.n_init, 1, 1e6);
  require_range("kernel_max_iter", settings.kernel_max_iter, 1, 1e9);
  require_range("latent_dt", settings.latent_dt, 1e-12, 1e15);
  require_range("loading_ridge", settings.loading_ridge, kTiny, kHuge);
  require_range("latent_ridge", settings.latent_ridge, kTiny, kHuge);
  require_range("tol", settings.tol, kTiny, kHuge);
  require_range("latent_strength", settings.latent_strength, 0, kHuge);
  require_range("temporal_strength", settings.temporal_strength, 0, kHuge);
  require_range("gap_threshold", settings.gap_threshold.value_or(1), kTiny, kHuge);
  require_range("kernel_tol", settings.kernel_tol.value_or(1), kTiny, kHuge);
  require_range("latent_timescale", settings.latent_timescale.value_or(1), 0, 1e15);
}

void fill_defaults(Settings& settings) {
  constexpr double kSettledKernel = 1e-2;
  const bool own = settings.defaults == Defaults::assay;
  const auto fill = [own](auto& option, auto ours, auto theirs) {
    if (!option) option = own ? ours : theirs;
  };
  fill(settings.init, Init::hybrid, Init::random);
  fill(settings.kernel_extrapolation, true, false);
  fill(settings.lag_init, LagInit::check, LagInit::none);
  fill(settings.edge_observations, Edges::include, Edges::exclude);
  fill(settings.response_penalty_scaling, ResponseScaling::likelihood, ResponseScaling::objective);
  if (own && !settings.kernel_tol) settings.kernel_tol = kSettledKernel;
}

void check_affinity(const Affinity& affinity, const Data& data) {
  std::set<std::string> participants;
  for (const Stream& stream : data) {
    if (!affinity.contains(stream.participant))
      reject("The affinity must name every participant, and lacks '{}'.", stream.participant);
    participants.insert(stream.participant);
  }
  for (const auto& [one, row] : affinity) {
    if (!participants.contains(one)) reject("The affinity names '{}', who has no data.", one);
    for (const auto& [other, weight] : row) {
      if (!participants.contains(other)) reject("The affinity names '{}', who has no data.", other);
      require_range(fmt::format("affinity of '{}' and '{}'", one, other), weight, 0,
                    one == other ? 0 : kHuge);
      const Weights& back = affinity.at(other);
      if (std::abs(weight - (back.contains(one) ? back.at(one) : 0)) > 1e-12)
        reject("The affinity must be symmetric, and is not for '{}' and '{}'.", one, other);
    }
  }
}

}  // namespace

void check_weights(const Weights& weights, const Responses& responses) {
  double total = 0;
  for (const auto& [modality, response] : responses) {
    if (!weights.contains(modality)) reject("The modality_weights lack '{}'.", modality);
  }
  for (const auto& [modality, weight] : weights) {
    response_of(responses, modality);
    require_range(fmt::format("weight of '{}'", modality), weight, 0, 1 + 1e-8);
    total += weight;
  }
  if (std::abs(total - 1) > 1e-8) reject("The modality_weights must sum to 1, not {:g}.", total);
}

Settings complete(Settings settings, const Data& data) {
  check_numbers(settings);
  fill_defaults(settings);
  if (data.empty()) reject("There are no streams.");
  if (!settings.responses) {
    std::map<std::string, Response> plain;
    for (const Stream& stream : data) plain[stream.modality].estimate = false;
    settings.responses.emplace(plain.begin(), plain.end());
  }
  for (const auto& [modality, response] : *settings.responses) validate(response);
  for (const Stream& stream : data) response_of(*settings.responses, stream.modality);
  if (!settings.modality_weights) {
    Weights& weights = settings.modality_weights.emplace();
    for (const auto& [modality, response] : *settings.responses)
      weights[modality] = 1 / static_cast<double>(settings.responses->size());
  }
  check_weights(*settings.modality_weights, *settings.responses);
  if (settings.latent_timescale)
    settings.temporal_strength = settings.latent_ridge * square(*settings.latent_timescale);
  if (settings.latent_pooling == LatentPooling::components ||
      settings.latent_pooling == LatentPooling::neighborhood)
    check_affinity(settings.affinity, data);
  return settings;
}

Data weighted_streams(const Settings& settings, Data data) {
  std::erase_if(data, [&](const Stream& stream) {
    const auto found = settings.modality_weights->find(stream.modality);
    return found != settings.modality_weights->end() && found->second == 0;
  });
  return data;
}

Grid make_grid(const Settings& settings, Interval domain) {
  const double step = settings.latent_dt;
  double before = 0;
  double last = std::ceil((domain[1] - domain[0]) / step);
  for (const auto& [modality, response] : *settings.responses) {
    if (settings.edge_observations == Edges::exclude ||
        settings.modality_weights->at(modality) == 0)
      continue;
    const auto [low, high] = response.support_envelope();
    before = std::max(before, std::ceil(high / step - 1e-12));
    last = std::max(last, std::ceil((domain[1] - low - domain[0]) / step - 1e-12));
  }
  if (before + last > kMostNodes)
    reject("A latent_dt of {:g} makes over {:g} nodes in one run.", step, kMostNodes);
  return {domain[0] - before * step, step, static_cast<Index>(before + last) + 1,
          static_cast<Index>(before), domain};
}

Interval edge_envelope(const Settings& settings, const std::string& modality) {
  if (settings.edge_observations == Edges::include) return {0, 0};
  return response_of(*settings.responses, modality).support_envelope();
}

}  // namespace assay::msrm::regularized
