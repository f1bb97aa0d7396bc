#include "msrm/bayesian/settle.h"

#include "core/numbers.h"
#include "msrm/bayesian/pilot.h"
#include "msrm/bayesian/translation.h"
#include "msrm/survey/open_bounds.h"

namespace assay::msrm::bayesian {
namespace {

constexpr double kUsualLengthScale = 3;
constexpr double kLongestLengthScale = 20;  // over the usual one
constexpr double kEverywhere = 1e15;

Prior around(double value, double log_sd) {
  // The density's mode, and not its median, is at the value.
  return {Prior::Family::lognormal, std::log(value) + square(log_sd), log_sd, 0};
}

Prior default_prior(const Response& response, const std::string& name, bool is_reference,
                    Defaults defaults) {
  const Kernel kernel = response.initial_kernel();
  if (name == "lag" && response.lag_prior)
    return {Prior::Family::normal, response.lag_prior->mean, response.lag_prior->sd};
  if (response.prior_reference.contains(name) && response.prior_strength > 0) {
    const double value = response.prior_reference.at(name);
    const double sd = 1 / std::sqrt(response.prior_strength);
    return name == "lag" ? Prior{Prior::Family::normal, value, sd} : around(value, sd);
  }
  if (defaults == Defaults::multimodalsrm || (name == "lag" && !is_reference))
    return {.family = Prior::Family::uniform, .lower = -kEverywhere, .upper = kEverywhere};
  // Only a prior holds the lag that the others are measured from.
  if (name == "lag") return {Prior::Family::normal, kernel.lag(), 1};
  return around(kernel.parameters[kernel.index_of(name)],
                kernel.family == Family::double_gamma ? 0.25 : 0.7);
}

void fill_priors(Settings& settings, const Catalog& catalog) {
  const std::vector<std::string> references =
      reference_modalities(all_responses(settings, catalog));
  for (auto& [modality, response] : settings.responses) {
    validate(response);
    if (response.pooling == Pooling::partial) response.pooling = Pooling::shared;
    const bool is_reference = position(references, modality) < std::ssize(references);
    for (const Index i : response.free_parameters()) {
      const std::string name(parameter_names(response.kernel.family)[i]);
      settings.priors.filters[modality].try_emplace(
          name, default_prior(response, name, is_reference, settings.defaults));
    }
  }
}

// No shorter than the samples can show, or than the responses' quadrature allows.
Prior length_scale_prior(const Settings& settings, const Catalog& catalog) {
  double finest = INFINITY;
  for (const Catalog::Entry& entry : catalog.entries) {
    if (const double step = typical_step(entry.stream.times); step > 0)
      finest = std::min(finest, step);
  }
  if (std::isinf(finest)) finest = 1;
  const double shortest = std::max(finest / 4, 1.01 * shortest_length_scale(settings));
  const double usual = std::max({kUsualLengthScale, finest, 2 * shortest});
  return around(usual, 1).bounded({shortest, kLongestLengthScale * usual});
}

// Those of pairs that the settings do not know yet, such as a newcomer's.
void add_preparations(std::vector<Preparation> found, Settings& settings) {
  Learned& learned = settings.learned.value();
  for (Preparation& own : found) {
    const Target pair{own.participant, own.modality};
    if (position(learned.pairs, pair) < std::ssize(learned.pairs)) continue;
    learned.pairs.push_back(pair);
    if (settings.standardize || changes_features(own))
      learned.preparations.push_back(std::move(own));
  }
}

bool knows_every_pair(const Learned& learned, const Catalog& catalog) {
  return std::ranges::all_of(catalog.pairs, [&](const Catalog::Pair& pair) {
    return position(learned.pairs, Target{pair.participant, pair.modality}) <
           std::ssize(learned.pairs);
  });
}

// Where no run has more series of a modality than there are factors, nothing but the shape of its
// spectrum tells its noise from the path.
void set_noise_floors(const Catalog& catalog, LagJudge& judge, Settings& settings) {
  constexpr double kFloorOfTheUnexplained = 0.05;
  for (const auto& [modality, explained] : judge.explained_shares()) {
    std::vector<Index> series(catalog.runs.size());
    for (const Catalog::Entry& entry : catalog.entries)
      series[entry.run] += entry.stream.modality == modality ? entry.stream.features : 0;
    if (std::ranges::max(series) <= settings.features)
      settings.noise_floors.try_emplace(modality, kFloorOfTheUnexplained * (1 - explained));
  }
}

void learn(Settings& settings, const Data& data, const Catalog& catalog, const Domains& domains,
           LagJudge& judge, const Execution& execution, Context& context) {
  const bool learns_length = !settings.length_scale && !settings.length_scale_prior;
  Responses responses = all_responses(settings, catalog);
  const std::vector<Kernels> starts = with_given_start(responses, judge.suggest_starts());
  set_noise_floors(catalog, judge, settings);
  const OpenBounds open(responses);
  open.include(starts, responses);
  // Wider bounds would cost rows where those near the edges are dropped.
  if (settings.edge_observations == Edges::include) open.loosen(judge.reach_s(), responses);
  Learned learned = std::exchange(settings.learned, {}).value();
  const auto inner_layout = [&] {
    for (auto& [modality, response] : settings.responses)
      response = response_of(responses, modality);
    if (learns_length) settings.length_scale_prior = length_scale_prior(settings, catalog);
    return Translation(make_layout(settings, catalog), learned.preparations).inner;
  };

  Layout layout = inner_layout();
  Pilot pilot(settings, layout, prepare(data, learned.preparations, context), domains, context);
  learned.optima = pilot.choose_start(starts, execution);
  for (int round = 0;; ++round) {
    pilot.learn_noise(execution);
    bool widened = false;
    for (const auto& [modality, kernel] : kernels_at(layout, span_of(pilot.x)))
      widened |= round < kMostWidenings && open.widen(modality, kernel, responses);
    if (!widened) break;
    layout = inner_layout();
  }
  learned.start = to_vector(pilot.x);
  settings.learned = std::move(learned);
}

}  // namespace

Survey survey_for(const Settings& settings, const Catalog& catalog, Context& context) {
  SurveyOptions options{settings.features, settings.standardize};
  for (const auto& [modality, sd] : settings.run_baseline_sd) {
    if (sd > 0) options.with_run_baselines.insert(modality);
  }
  return survey(catalog, options, context);
}

Kernels kernels_at(const Layout& layout, std::span<const double> x) {
  Kernels all;
  for (std::size_t m = 0; Kernel & kernel : layout.kernels(x))
    all[layout.responses[m++].first] = std::move(kernel);
  return all;
}

Settings settle(Settings settings, const Data& data, const Catalog& catalog, const Domains& domains,
                std::optional<LagJudge>& judge, const Execution& execution, Context& context) {
  const bool adapts = settings.defaults == Defaults::assay;
  if (!settings.edge_observations)
    settings.edge_observations = adapts ? Edges::include : Edges::exclude;
  if (!adapts && !settings.length_scale) settings.length_scale = kUsualLengthScale;
  fill_priors(settings, catalog);
  make_layout(settings, catalog);  // to refuse before any work
  if (settings.learned ? knows_every_pair(*settings.learned, catalog)
                       : !adapts && !settings.standardize)
    return settings;

  const bool is_new = !settings.learned;
  Survey found = survey_for(settings, catalog, context);
  if (!adapts) {
    for (Preparation& own : found.preparations) own.components.reset();
  }
  if (is_new) settings.learned.emplace();
  add_preparations(std::move(found.preparations), settings);
  if (is_new && adapts) {
    require_overlap(data);
    learn(settings, data, catalog, domains,
          judge.emplace(std::move(found.signals), all_responses(settings, catalog)), execution,
          context);
  }
  return settings;
}

}  // namespace assay::msrm::bayesian
