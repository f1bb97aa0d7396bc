#include <set>

#include "msrm/call.h"
#include "msrm/regularized/mappings.h"
#include "msrm/survey/survey.h"

namespace assay::msrm {
namespace {

bool is_fitted(const Model& model, const Stream& stream) {
  return std::ranges::any_of(model.mappings, [&](const Mapping& mapping) {
    return mapping.scaling.participant == stream.participant &&
           mapping.scaling.modality == stream.modality;
  });
}

bool lists(const std::vector<std::string>& names, const std::string& name) {
  return position(names, name) < std::ssize(names);
}

void extend_affinity(const Model& old, const Affinity& edges, Model& model) {
  const LatentPooling pooling = model.settings.latent_pooling;
  if (pooling != LatentPooling::components && pooling != LatentPooling::neighborhood) {
    if (!edges.empty()) reject("An affinity needs components or neighborhood pooling.");
    return;
  }
  Affinity& graph = model.settings.affinity;
  for (const std::string& participant : model.participants) graph.try_emplace(participant);
  for (const auto& [one, row] : edges) {
    for (const auto& [other, weight] : row) {
      if (!graph.contains(one) || !graph.contains(other))
        reject("The affinity of '{}' and '{}' names someone who has no data.", one, other);
      require_range(fmt::format("affinity of '{}' and '{}'", one, other), weight, 0, 1e100);
      const int known = int{lists(old.participants, one)} + int{lists(old.participants, other)};
      if (known == 0) reject("The affinity joins '{}' and '{}', who are both new.", one, other);
      if ((known == 2 || graph[one].contains(other)) && graph[one][other] != weight)
        reject("The affinity of '{}' and '{}' is already {:g}.", one, other, graph[one][other]);
      graph[one][other] = graph[other][one] = weight;
    }
  }
  const regularized::Groups before = old.groups();
  const regularized::Groups after = model.groups();
  if (pooling == LatentPooling::components &&
      !std::ranges::equal(
          before, after, {}, [](const auto& group) { return group[0]; },
          [](const auto& group) { return group[0]; }))
    reject("Each new participant's affinity must lead to exactly one fitted component.");
}

// Under components pooling a path is known only while its own group was observed.
Stream mask_outside(const Stream& stream, Interval envelope, Interval domain) {
  Flags mask(stream.values.size());
  for (Index i = 0; i < std::ssize(mask); ++i) {
    const Index row = i / stream.features;
    mask[i] = stream.observed(row, i % stream.features) &&
              inside(stream.times[row], envelope, domain, regularized::kEdgeTolerance);
  }
  if (std::ranges::count(mask, 1) == 0)
    reject("The stream of {} does not overlap the reference.", describe(stream));
  const auto owned = std::make_shared<std::pair<Stream, Flags>>(stream, std::move(mask));
  Stream masked = stream;
  masked.mask = owned->second;
  masked.owner = owned;
  return masked;
}

const RunPaths& find_run(const std::vector<RunPaths>& runs, const std::string& name) {
  const Index index = position(runs, name, &RunPaths::run);
  if (index == std::ssize(runs)) reject("The reference has no run '{}' to calibrate on.", name);
  return runs[index];
}

// Under population pooling the extra path is the mean of the known ones.
regularized::LatentPrior prior_given(const Model& model, Index known, Index runs) {
  regularized::LatentPrior prior(model.settings, model.groups(), runs);
  std::fill_n(prior.fixed.begin(), known, true);
  if (model.settings.latent_pooling == LatentPooling::population)
    prior.center_on_extra_path(model.settings.latent_strength);
  return prior;
}

// The newcomers' preparations. What they share is judged against the reference's paths, which take
// part as one more participant of each run and modality.
std::vector<Preparation> prepare_newcomers(const Model& old, const Data& fresh,
                                           const std::vector<RunPaths>& reference,
                                           Context& context) {
  std::string name = "the reference";
  while (position(fresh, name, &Stream::participant) < std::ssize(fresh)) name += '\'';
  Data all = fresh;
  std::set<std::pair<std::string, std::string>> done;
  for (const Stream& stream : fresh) {
    if (!done.emplace(stream.run, stream.modality).second) continue;
    const RunPaths& run = find_run(reference, stream.run);
    const Kernel kernel =
        old.group_kernels.contains(stream.modality)
            ? old.group_kernels.at(stream.modality)
            : response_of(*old.settings.responses, stream.modality).initial_kernel();
    std::vector<double> times(stream.times.begin(), stream.times.end());
    std::erase_if(times, [&](double time) { return !inside(time, {0, 0}, run.grid.domain, 0); });
    if (times.empty()) continue;
    const regularized::Placement placement(run.grid, times, VectorXd::Ones(std::ssize(times)));
    const MatrixXd signal =
        regularized::Convolution(placement, kernel).apply(view(run.paths[0]).transpose());
    all.push_back(make_stream(name, stream.run, stream.modality, std::move(times),
                              to_matrix(signal.transpose())));
  }
  std::vector<Preparation> found =
      survey(Catalog(all, context), {old.settings.features}, context).preparations;
  std::erase_if(found, [&](const Preparation& own) { return own.participant == name; });
  return found;
}

// The known paths, and their mean for each of the rest.
Matrices extend_paths(const RunPaths& run, std::size_t count) {
  Matrices paths;
  MatrixXd mean = MatrixXd::Zero(run.paths[0].shape.columns, run.grid.count);
  for (const Matrix& path : run.paths)
    mean += paths.emplace_back(view(path).transpose()) / static_cast<double>(run.paths.size());
  paths.resize(count, mean);
  return paths;
}

}  // namespace

Model calibrate(const Model& old, const Data& data, const Calibration& options,
                const Execution& execution) {
  Call call(execution, "calibrate");
  validate(data);
  Model model = old;
  Settings& settings = model.settings;
  if (options.modality_weights) {
    regularized::check_weights(*options.modality_weights, *settings.responses);
    settings.modality_weights = options.modality_weights;
  }
  for (const Stream& stream : data) response_of(*settings.responses, stream.modality);
  Data fresh = regularized::weighted_streams(settings, data);
  std::erase_if(fresh, [&](const Stream& stream) { return is_fitted(old, stream); });
  if (fresh.empty()) reject("The data has no new participant or modality to calibrate.");
  for (const Stream& stream : fresh) {
    if (!lists(model.participants, stream.participant))
      model.participants.push_back(stream.participant);
  }
  extend_affinity(old, options.affinity, model);

  Data donors = data;
  std::erase_if(donors, [&](const Stream& stream) { return !is_fitted(old, stream); });
  if (!options.against_training && donors.empty())
    reject("Calibration needs fitted participants' data too, or the training runs as reference.");
  const std::vector<RunPaths> reference =
      options.against_training ? old.training : condition(old, donors, execution);
  for (Stream& stream : fresh) {
    const Interval domain =
        regularized::require_support(model, find_run(reference, stream.run), stream.participant);
    if (settings.latent_pooling == LatentPooling::components)
      stream = mask_outside(stream, regularized::edge_envelope(settings, stream.modality), domain);
  }

  std::vector<std::string> warnings;
  if (settings.defaults == Defaults::assay)
    warnings =
        regularized::adopt(prepare_newcomers(old, fresh, reference, call.context), fresh, model);
  const auto material = regularized::Material::of(fresh, model.preparations, call.context);
  const Catalog& catalog = material.catalog;
  std::vector<Grid> grids;
  for (const std::string& run : catalog.runs) grids.push_back(find_run(reference, run).grid);
  const regularized::Design design = material.design(settings, call.context, grids);
  for (std::size_t p = 0; p < design.pairs.size(); ++p) {
    if (design.scored[p]) continue;
    reject("No row of {} overlaps the reference.",
           describe(design.pairs[p].participant, design.pairs[p].modality));
  }
  // Those calibrated earlier have no training path, so theirs are solved for with the new ones.
  regularized::Setup setup(model, design);
  setup.prior = prior_given(model, std::ssize(reference[0].paths), std::ssize(grids));
  const regularized::Coordinates coordinates(settings, design, &old.group_kernels);
  regularized::Alternation state(setup, coordinates.kernels(coordinates.start).value(),
                                 call.context);
  for (std::size_t run = 0; run < grids.size(); ++run)
    state.paths[run] =
        extend_paths(find_run(reference, catalog.runs[run]), state.paths[run].size());
  state.update_loadings();
  LongTask task{call.context, [&](double fraction) { call.context.poll(fraction); }};
  state.converge(coordinates, false, task, model.calibration.emplace());

  for (Mapping& mapping : regularized::make_mappings(model, fresh, material, design, state)) {
    const Response& response = response_of(*settings.responses, mapping.scaling.modality);
    if (response.pooling != Pooling::none)
      model.group_kernels.try_emplace(mapping.scaling.modality, response.initial_kernel());
    model.mappings.push_back(std::move(mapping));
  }
  model.record = call.finish();
  model.record.warnings = std::move(warnings);
  return model;
}

}  // namespace assay::msrm
