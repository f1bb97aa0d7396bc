#include <mutex>

#include "msrm/call.h"
#include "msrm/random.h"
#include "msrm/regularized/mappings.h"
#include "msrm/survey/survey.h"

namespace assay::msrm {
namespace {

void require_weight(const Data& all, const Data& weighted) {
  for (const Stream& stream : all) {
    if (std::ranges::none_of(weighted, [&](const Stream& other) {
          return other.participant == stream.participant && other.run == stream.run;
        })) {
      reject("Participant '{}' has only modalities of weight zero in run '{}'.", stream.participant,
             stream.run);
    }
  }
}

// A lower objective comes first, then a lower index.
std::pair<double, Index> rank(const Restart& restart) {
  return {restart.failure.empty() ? restart.objective_components.total : INFINITY, restart.restart};
}

void choose_best(Model& model) {
  std::ranges::sort(model.restarts, {}, &Restart::restart);
  model.best_restart = std::ranges::min_element(model.restarts, {}, rank) - model.restarts.begin();
}

void require_fit(const Model& model) {
  if (!model.mappings.empty()) return;
  throw std::runtime_error(fmt::format("No restart gave a fit: {}.", model.restarts[0].failure));
}

}  // namespace

Model fit(const Settings& settings, const Data& data, const Execution& execution,
          std::span<const Index> only) {
  Call call(execution, "prepare");
  Model model{regularized::complete(settings, data)};
  const std::vector<Index> chosen = choose_tasks("restart", settings.n_init, only);
  const Data weighted = regularized::weighted_streams(model.settings, data);
  if (weighted.size() < data.size()) require_weight(data, weighted);
  const Catalog catalog(weighted, call.context);
  require_overlap(weighted);
  model.participants = catalog.participants;
  const bool adapts = settings.defaults == Defaults::assay;
  Survey found;
  if (adapts || has_relative_lag(regularized::observed_responses(model.settings, catalog)))
    found = survey(catalog, {settings.features}, call.context);
  std::vector<std::string> warnings;
  if (adapts) warnings = regularized::adopt(std::move(found.preparations), weighted, model);
  const auto material = regularized::Material::of(weighted, model.preparations, call.context);
  LagJudge judge(std::move(found.signals),
                 regularized::observed_responses(model.settings, material.catalog));

  call.begin("lags");
  const std::vector<Optimum> optima =
      regularized::settle_responses(model, material, judge, execution, call.context);

  call.begin("fit");
  const regularized::Design design = material.design(model.settings, call.context);
  for (std::size_t p = 0; p < design.pairs.size(); ++p) {
    if (design.scored[p]) continue;
    warnings.push_back(
        fmt::format("Nothing was fitted for {}: its response is longer than its runs.",
                    describe(design.pairs[p].participant, design.pairs[p].modality)));
  }
  const regularized::Setup setup(model, design);
  const regularized::Coordinates coordinates(model.settings, design);
  std::vector<std::uint32_t> seeds;
  for (Random random(settings.random_state); std::ssize(seeds) < settings.n_init;)
    seeds.push_back(random.seed());

  std::mutex mutex;
  Kernels typical;
  run_tasks(execution, "fit", std::ssize(chosen), [&](Index i, LongTask& task) {
    const std::optional<Init> init = model.settings.init;
    const bool spectral = init == Init::spectral || (init == Init::hybrid && chosen[i] == 0);
    const auto [record, state] =
        regularized::run_restart(setup, coordinates, {chosen[i], seeds[chosen[i]]}, spectral, task);
    const std::lock_guard lock(mutex);
    model.restarts.push_back(record);
    choose_best(model);
    if (!record.failure.empty() || model.restarts[model.best_restart].restart != record.restart)
      return;
    model.mappings = regularized::make_mappings(model, weighted, material, design, state);
    typical = regularized::typical_kernels(design, coordinates, state.kernels);
    model.group_kernels = coordinates.group_kernels(state.kernels);
    model.training = state.report();
  });
  if (!typical.empty()) model.lags = judge.judge(typical, optima);
  std::ranges::move(describe_doubts(model.lags), std::back_inserter(warnings));
  model.record = call.finish();
  model.record.warnings = std::move(warnings);
  if (only.empty()) require_fit(model);
  return model;
}

Model best_of(std::vector<Model> fits) {
  if (fits.empty()) reject("There are no fits to choose from.");
  std::vector<Restart> restarts;
  for (const Model& part : fits)
    restarts.insert(restarts.end(), part.restarts.begin(), part.restarts.end());
  Model best = std::move(*std::ranges::min_element(
      fits, {}, [](const Model& part) { return rank(part.restarts.at(part.best_restart)); }));
  best.restarts = std::move(restarts);
  choose_best(best);
  require_fit(best);
  return best;
}

}  // namespace assay::msrm
