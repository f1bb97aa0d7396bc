#include "msrm/regularized/pilot.h"

#include "msrm/call.h"
#include "msrm/random.h"
#include "msrm/survey/open_bounds.h"
#include "msrm/survey/prepare.h"

namespace assay::msrm::regularized {
namespace {

struct Ending {
  double objective = INFINITY;
  Kernels typical = {};
  std::vector<std::pair<std::string, Kernel>> all = {};
};

std::vector<Ending> fit_from(const std::vector<Kernels>& starts, const Model& model,
                             const Material& material, const Execution& execution,
                             Context& context) {
  const Design design = material.design(model.settings, context);
  const Setup setup(model, design);
  // The objective is put on the scale of a log likelihood of the values that weigh the most.
  double heaviest = 0;
  for (const Design::Block& block : design.blocks) {
    if (block.entries > 0) heaviest = std::max(heaviest, block.weight / block.entries);
  }
  std::vector<Ending> endings(starts.size());
  run_tasks(execution, "lags", std::ssize(starts), [&](Index i, LongTask& task) {
    Settings settings = model.settings;
    start_from(starts[i], settings.responses.value());
    const Coordinates coordinates(settings, design);
    const auto [record, state] = run_restart(setup, coordinates, {}, true, task);
    if (!record.failure.empty()) return;
    endings[i] = {record.objective_components.total / (2 * heaviest),
                  typical_kernels(design, coordinates, state.kernels)};
    for (std::size_t p = 0; p < state.kernels.size(); ++p)
      endings[i].all.emplace_back(design.pairs[p].modality, state.kernels[p]);
  });
  std::erase_if(endings, [](const Ending& ending) { return ending.all.empty(); });
  std::ranges::stable_sort(endings, {}, &Ending::objective);
  return endings;
}

}  // namespace

Material::Material(Catalog prepared, std::vector<Scaling> given, Preparations preparations)
    : catalog(std::move(prepared)), scalings(std::move(given)) {
  for (std::size_t p = 0; p < scalings.size(); ++p) {
    const Catalog::Pair& pair = catalog.pairs[p];
    if (find_preparation(preparations, pair.participant, pair.modality) == nullptr) continue;
    scalings[p].mean.assign(pair.features, 0);
    scalings[p].scale.assign(pair.features, 1);
  }
}

Material Material::of(const Data& data, Preparations preparations, Context& context) {
  const Catalog catalog(prepare(data, preparations, context), context);
  return {catalog, catalog.scalings(context), preparations};
}

Design Material::design(const Settings& settings, Context& context, std::vector<Grid> grids) const {
  for (std::size_t run = grids.size(); run < catalog.runs.size(); ++run) {
    require_duration(catalog.runs[run], catalog.domains[run]);
    grids.push_back(make_grid(settings, catalog.domains[run]));
  }
  return {settings, catalog, scalings, std::move(grids), context};
}

Outcome run_restart(const Setup& setup, const Coordinates& coordinates, Restart record,
                    bool spectral, LongTask& task) {
  const Settings& settings = setup.settings;
  Alternation state(setup, coordinates.kernels(coordinates.start).value(), task.context);
  try {
    record.initialization = "spectral";
    if (!spectral || !state.start_spectrally()) {
      record.initialization = "random";
      Random random(record.seed);
      Matrices loadings = state.loadings;
      for (std::size_t p = 0; p < loadings.size(); ++p) {
        if (!setup.design.scored[p]) continue;
        loadings[p] = random.normals(settings.features, loadings[p].cols()) /
                      std::sqrt(static_cast<double>(settings.features));
      }
      state.set_loadings(std::move(loadings));
    }
    state.update_paths();
    state.converge(coordinates, settings.balance_scale, task, record);
  } catch (const Failure& failure) {
    record.failure = failure.what();
  }
  return {std::move(record), std::move(state)};
}

Kernels typical_kernels(const Design& design, const Coordinates& coordinates,
                        const std::vector<Kernel>& kernels) {
  std::map<std::string, std::vector<Kernel>> by_modality;
  for (std::size_t p = 0; p < kernels.size(); ++p)
    by_modality[design.pairs[p].modality].push_back(kernels[p]);
  Kernels typical = coordinates.group_kernels(kernels);
  for (auto& [modality, own] : by_modality) {
    if (typical.contains(modality)) continue;
    std::ranges::stable_sort(own, {}, &Kernel::peak_delay);
    typical[modality] = own[own.size() / 2];
  }
  return typical;
}

Responses observed_responses(const Settings& settings, const Catalog& catalog) {
  Responses responses = settings.responses.value();
  std::erase_if(responses, [&](const auto& entry) {
    return position(catalog.modalities, entry.first) == std::ssize(catalog.modalities);
  });
  return responses;
}

std::vector<Optimum> settle_responses(Model& model, const Material& material, LagJudge& judge,
                                      const Execution& execution, Context& context) {
  Settings& settings = model.settings;
  Responses responses = observed_responses(settings, material.catalog);
  const auto is_learned = [](const auto& entry) { return !entry.second.free_parameters().empty(); };
  const bool may_widen = settings.defaults == Defaults::assay;
  if (std::ranges::none_of(responses, is_learned) ||
      (!may_widen && settings.lag_init == LagInit::none))
    return {};
  const auto store = [&] {
    for (auto& [modality, response] : settings.responses.value()) {
      if (position(material.catalog.modalities, modality) < std::ssize(material.catalog.modalities))
        response = response_of(responses, modality);
    }
  };

  std::vector<Kernels> starts;
  if (settings.lag_init != LagInit::none) starts = judge.suggest_starts();
  if (settings.lag_init != LagInit::scan || starts.empty())
    starts = with_given_start(responses, std::move(starts));
  const OpenBounds open(responses);
  if (may_widen || settings.lag_init == LagInit::scan) open.include(starts, responses);
  // Wider bounds would cost rows where those near the edges are dropped.
  if (may_widen && settings.edge_observations == Edges::include)
    open.loosen(judge.reach_s(), responses);
  store();

  std::vector<Optimum> optima;
  for (int round = 0;; ++round) {
    const std::vector<Ending> endings = fit_from(starts, model, material, execution, context);
    if (endings.empty()) break;
    const Ending& best = endings[0];
    for (const Ending& ending : std::span(endings).subspan(1))
      optima.push_back({peak_delays(ending.typical), ending.objective - best.objective});
    starts = {best.typical};
    start_from(best.typical, responses);
    bool widened = false;
    for (const auto& [modality, kernel] : best.all)
      widened |= may_widen && round < kMostWidenings && open.widen(modality, kernel, responses);
    store();
    if (!widened) break;
  }
  return optima;
}

}  // namespace assay::msrm::regularized
