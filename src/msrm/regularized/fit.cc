#include <mutex>

#include "msrm/call.h"
#include "msrm/lag_scan.h"
#include "msrm/random.h"
#include "msrm/regularized/alternation.h"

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

struct Outcome {
  Restart record;
  regularized::Alternation state;
};

Outcome run_restart(const regularized::Setup& setup, const regularized::Coordinates& coordinates,
                    Restart record, bool spectral, LongTask& task) {
  const Settings& settings = setup.settings;
  regularized::Alternation state(setup, coordinates.kernels(coordinates.start).value(),
                                 task.context);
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
  } catch (const regularized::Failure& failure) {
    record.failure = failure.what();
  }
  return {std::move(record), std::move(state)};
}

// Within the same bounds, but starting from the scan's lags if it finds clear ones.
std::optional<regularized::Coordinates> scanned_start(Settings settings,
                                                      const regularized::Design& design,
                                                      const Data& data) {
  const LagScan scan = scan_lags(data);
  if (!scan.doubt.empty()) return std::nullopt;
  for (auto& [modality, response] : *settings.responses) {
    if (!response.kernel.parameters.empty())
      response.bounds["lag"] = response.parameter_bounds().back();
  }
  shift_lags(scan, *settings.responses);
  return regularized::Coordinates(settings, design);
}

bool ended_far_from(const regularized::Coordinates& scanned, const Outcome& outcome) {
  constexpr double kFarSeconds = 1.5;
  const std::vector<Kernel> kernels = scanned.kernels(scanned.start).value();
  for (Index p = 0; p < std::ssize(kernels); ++p) {
    const Kernel& fitted = outcome.state.kernels[p];
    if (fitted.lag() != kernels[p].lag() &&
        std::abs(fitted.peak_delay() - kernels[p].peak_delay()) > kFarSeconds)
      return true;
  }
  return false;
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
  std::vector<std::string> warnings;
  if (settings.lag_init == LagInit::scan) {
    const LagScan scan = scan_lags(weighted);
    if (scan.doubt.empty()) {
      shift_lags(scan, *model.settings.responses);
    } else {
      warnings.push_back(fmt::format("The lag scan was not used, because {}.", scan.doubt));
    }
  }
  model.participants = catalog.participants;
  std::vector<Grid> grids;
  for (std::size_t run = 0; run < catalog.runs.size(); ++run) {
    require_duration(catalog.runs[run], catalog.domains[run]);
    grids.push_back(regularized::make_grid(model.settings, catalog.domains[run]));
  }
  const std::vector<Scaling> scalings = catalog.scalings(call.context);
  const regularized::Design design(model.settings, catalog, scalings, grids, call.context);
  for (std::size_t p = 0; p < scalings.size(); ++p) {
    if (design.scored[p]) continue;
    warnings.push_back(
        fmt::format("Nothing was fitted for {}: its response is longer than its runs.",
                    describe(scalings[p].participant, scalings[p].modality)));
  }
  const regularized::Setup setup{
      model.settings, design, model.groups(), {model.settings, model.groups(), std::ssize(grids)}};
  const regularized::Coordinates coordinates(model.settings, design);
  const bool check = settings.lag_init == LagInit::check && coordinates.start.size() > 0;
  const auto scanned = check ? scanned_start(model.settings, design, weighted) : std::nullopt;
  std::vector<std::uint32_t> seeds;
  for (Random random(settings.random_state); std::ssize(seeds) < settings.n_init;)
    seeds.push_back(random.seed());

  call.begin("fit");
  std::mutex mutex;
  run_tasks(execution, "fit", std::ssize(chosen), [&](Index i, LongTask& task) {
    const Restart blank{chosen[i], seeds[chosen[i]]};
    const bool spectral =
        settings.init == Init::spectral || (settings.init == Init::hybrid && chosen[i] == 0);
    Outcome outcome = run_restart(setup, coordinates, blank, spectral, task);
    if (scanned && ended_far_from(*scanned, outcome)) {
      Outcome second = run_restart(setup, *scanned, blank, true, task);
      second.record.initialization = "lag scan";
      if (rank(second.record) < rank(outcome.record)) outcome = std::move(second);
    }
    const auto& [record, state] = outcome;
    const std::lock_guard lock(mutex);
    model.restarts.push_back(record);
    choose_best(model);
    if (!record.failure.empty() || model.restarts[model.best_restart].restart != record.restart)
      return;
    model.mappings.clear();
    for (std::size_t p = 0; p < scalings.size(); ++p) {
      if (!design.scored[p]) continue;
      model.mappings.push_back(
          {scalings[p], state.kernels[p], to_matrix(state.loadings[p].transpose())});
    }
    model.group_kernels = coordinates.group_kernels(state.kernels);
    model.training = state.report();
  });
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
