#include "core/numbers.h"
#include "msrm/call.h"
#include "msrm/regularized/mappings.h"
#include "msrm/survey/prepare.h"

namespace assay::msrm {
namespace {

// Time by factor, and NaN where the response does not fit.
Series filter(const Model& model, const RunPaths& run, const std::string& participant,
              const Kernel& kernel, Interval envelope, std::span<const double> times) {
  check_times(times, "the query");
  Series series{Matrix({std::ssize(times), model.settings.features}, NAN),
                {},
                regularized::require_support(model, run, participant)};
  std::vector<double> kept;
  for (const double time : times) {
    series.valid.push_back(inside(time, envelope, series.domain, regularized::kEdgeTolerance));
    if (series.valid.back()) kept.push_back(time);
  }
  const regularized::Placement placement(run.grid, kept, VectorXd::Ones(std::ssize(kept)));
  const Matrix& path = run.paths.at(regularized::group_of(model.groups(), participant));
  const MatrixXd signal = regularized::Convolution(placement, kernel).apply(view(path).transpose());
  std::copy_n(signal.data(), signal.size(),
              series.values.values.begin() +
                  (kept.empty() ? 0 : position(series.valid, 1) * signal.rows()));
  return series;
}

// The fit's penalties take no account of how much data there is. With few or noisy donors, they are
// raised to what the noise calls for, given the size and the roughness of the training paths.
void allow_for_noise(const Model& model, regularized::Setup& setup) {
  double noise = 0;
  for (const regularized::Design::Block& block : setup.design.blocks) {
    if (block.entries == 0) continue;
    const auto rows = static_cast<double>(block.source.scored_times.size());
    noise += model.mapping(block.source.participant, block.source.modality).noise *
             square(block.weight) * rows / block.entries;
  }
  noise *= static_cast<double>(setup.design.grids.size());
  Eigen::Array3d sums = Eigen::Array3d::Zero();
  for (const RunPaths& run : model.training) {
    const Index steps = std::ssize(run.grid.times()) - 1;
    for (const Matrix& path : run.paths) {
      const auto early = view(path).middleRows(run.grid.padding, steps);
      const auto late = view(path).middleRows(run.grid.padding + 1, steps);
      sums += Eigen::Array3d(static_cast<double>(early.size()), early.squaredNorm(),
                             (late - early).squaredNorm() / square(run.grid.step));
    }
  }
  if (!(sums.minCoeff() > 0)) return;
  setup.prior.ridge = std::max(setup.prior.ridge, noise * sums[0] / sums[1]);
  setup.prior.roughness = std::max(setup.prior.roughness, noise * sums[0] / sums[2]);
}

}  // namespace

std::optional<Interval> supported_domain(const Model& model, const RunPaths& run,
                                         const std::string& participant) {
  const Settings& settings = model.settings;
  const LatentPooling pooling = settings.latent_pooling;
  regularized::Groups reach = model.groups();
  if (settings.latent_strength > 0 && pooling == LatentPooling::population)
    reach = {model.participants};
  if (settings.latent_strength > 0 && pooling == LatentPooling::neighborhood)
    reach = regularized::connected_groups(model.participants, settings.affinity);
  const Index own = regularized::group_of(reach, participant);
  Interval domain{INFINITY, -INFINITY};
  bool supported = false;
  for (const Source& source : run.sources) {
    if (regularized::group_of(reach, source.participant) != own) continue;
    supported |= !source.scored_times.empty();
    domain = {std::min(domain[0], source.observed[0]), std::max(domain[1], source.observed[1])};
  }
  if (!supported) return std::nullopt;
  return pooling == LatentPooling::components ? domain : run.grid.domain;
}

Interval regularized::require_support(const Model& model, const RunPaths& run,
                                      const std::string& participant) {
  if (const auto domain = supported_domain(model, run, participant)) return *domain;
  reject(
      "No data in run '{}' is coupled to participant '{}': see latent_strength and the "
      "affinity.",
      run.run, participant);
}

std::vector<double> Grid::times() const {
  std::vector<double> all;
  for (Index i = 0; i <= static_cast<Index>(std::ceil((domain[1] - domain[0]) / step)); ++i)
    all.push_back(domain[0] + step * static_cast<double>(i));
  return all;
}

std::vector<std::vector<std::string>> Model::groups() const {
  if (settings.latent_pooling == LatentPooling::shared) return {participants};
  const bool linked = settings.latent_pooling == LatentPooling::components;
  return regularized::connected_groups(participants, linked ? settings.affinity : Affinity());
}

const Mapping& Model::mapping(const std::string& participant, const std::string& modality) const {
  for (const Mapping& known : mappings) {
    if (known.scaling.participant == participant && known.scaling.modality == modality)
      return known;
  }
  reject("Nothing was fitted for {}; calibrate it first.", describe(participant, modality));
}

std::vector<RunPaths> condition(const Model& model, const Data& data, const Execution& execution) {
  Call call(execution, "condition");
  const Data weighted = regularized::weighted_streams(model.settings, data);
  if (weighted.empty()) reject("No streams are left to condition on.");
  validate(weighted);
  for (const Stream& stream : weighted)
    require_features(stream,
                     model.mapping(stream.participant, stream.modality).loadings.shape.rows);
  const Catalog catalog(prepare(weighted, model.preparations, call.context), call.context);
  std::vector<Scaling> scalings;
  std::vector<Kernel> kernels;
  Matrices loadings;
  for (const Catalog::Pair& pair : catalog.pairs) {
    const Mapping& mapping = model.mapping(pair.participant, pair.modality);
    scalings.push_back(mapping.scaling);
    kernels.push_back(mapping.kernel);
    loadings.push_back(regularized::fitted_loadings(model, mapping));
  }
  const regularized::Material material(catalog, std::move(scalings), model.preparations);
  const regularized::Design design = material.design(model.settings, call.context);
  regularized::Setup setup(model, design);
  if (model.settings.defaults == Defaults::assay) allow_for_noise(model, setup);
  regularized::Alternation state(setup, std::move(kernels), call.context);
  state.set_loadings(std::move(loadings));
  state.update_paths();
  return state.report();
}

Series latent(const Model& model, const RunPaths& run, const std::string& participant,
              std::span<const double> times) {
  return filter(model, run, participant, {}, {0, 0}, times);
}

Series predict(const Model& model, const RunPaths& run, const std::string& participant,
               const std::string& modality, std::span<const double> times) {
  const Mapping& mapping = model.mapping(participant, modality);
  Series series = filter(model, run, participant, mapping.kernel,
                         regularized::edge_envelope(model.settings, modality), times);
  MatrixXd values = view(series.values).lazyProduct(view(mapping.loadings).transpose()) *
                    view(mapping.scaling.scale).asDiagonal();
  values.rowwise() += view(mapping.scaling.mean).transpose();
  series.values = to_matrix(values);
  return series;
}

}  // namespace assay::msrm
