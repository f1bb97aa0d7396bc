#include "msrm/regularized/alternation.h"

#include "msrm/bounded_search.h"
#include "msrm/regularized/spectral.h"

namespace assay::msrm::regularized {
namespace {

constexpr double kInvalid = 1e100;
constexpr double kLargestRise = 1e-10;
constexpr int kExtrapolations = 12;

}  // namespace

Alternation::Alternation(const Setup& setup, std::vector<Kernel> kernels, Context& context)
    : setup_(&setup), context_(&context), ridges_(setup.design.pairs.size()) {
  const Settings& settings = setup.settings;
  const Design& design = setup.design;
  ridges_.setConstant(
      settings.loading_ridge /
      static_cast<double>(std::count(design.scored.begin(), design.scored.end(), true)));
  for (const Catalog::Pair& pair : design.pairs) {
    if (settings.loading_penalty_scaling == LoadingScaling::feature)
      ridges_[std::ssize(loadings)] /= static_cast<double>(pair.features);
    loadings.emplace_back(MatrixXd::Zero(settings.features, pair.features));
  }
  for (const Grid& grid : design.grids)
    paths.emplace_back(setup.prior.fixed.size(), MatrixXd::Zero(settings.features, grid.count));
  for (const Design::Block& block : design.blocks)
    path_index_.push_back(group_of(setup.groups, block.source.participant));
  set_kernels(std::move(kernels));
}

void Alternation::set_kernels(std::vector<Kernel> given) {
  kernels = std::move(given);
  convolutions_.clear();
  for (const Design::Block& block : setup_->design.blocks)
    convolutions_.emplace_back(block.placement, kernels[block.pair]);
}

const MatrixXd& Alternation::path_of(Index block) const {
  return paths[setup_->design.blocks[block].run][path_index_[block]];
}

Matrices Alternation::signals() const {
  Matrices all(convolutions_.size());
  context_->for_each(std::ssize(all),
                     [&](Index b) { all[b] = convolutions_[b].apply(path_of(b)); });
  return all;
}

VectorXd Alternation::misfits() const {
  VectorXd all(convolutions_.size());
  context_->for_each(all.size(), [&](Index b) {
    all[b] = setup_->design.blocks[b].energy +
             summaries_[b].misfit(convolutions_[b].apply(path_of(b))).first;
  });
  return all;
}

std::vector<Evidence> Alternation::evidence(Index run) const {
  std::vector<Evidence> all;
  for (std::size_t b = 0; b < convolutions_.size(); ++b) {
    if (setup_->design.blocks[b].run == run)
      all.push_back({path_index_[b], convolutions_[b], summaries_[b]});
  }
  return all;
}

void Alternation::set_loadings(Matrices given) {
  loadings = std::move(given);
  summaries_ = summarize(setup_->design, loadings, *context_);
}

bool Alternation::start_spectrally() {
  const Design& design = setup_->design;
  const bool apart = setup_->settings.latent_pooling == LatentPooling::components;
  // The iterations finish what a rough start leaves, but multimodalsrm's way needs its own.
  const double tolerance = setup_->settings.defaults == Defaults::assay ? 0.05 : 1e-9;
  std::vector<Matrices> starts;
  for (Index g = 0; g < (apart ? std::ssize(setup_->groups) : 1); ++g) {
    std::vector<bool> members;
    for (const Catalog::Pair& pair : design.pairs)
      members.push_back(!apart || group_of(setup_->groups, pair.participant) == g);
    auto start = spectral_paths(design, convolutions_, members, setup_->settings.features,
                                tolerance, *context_);
    if (!start) return false;
    starts.push_back(std::move(*start));
  }
  for (std::size_t run = 0; run < paths.size(); ++run) {
    for (std::size_t g = 0; g < paths[run].size(); ++g) paths[run][g] = starts[apart ? g : 0][run];
  }
  update_loadings();
  return true;
}

void Alternation::update_loadings() {
  summaries_ = solve_loadings(setup_->design, signals(), ridges_, loadings, *context_);
}

void Alternation::update_paths() {
  const Index wave = setup_->design.runs_at_once(*context_);
  for (Index first = 0; first < std::ssize(paths); first += wave) {
    context_->for_each(std::min(wave, std::ssize(paths) - first), [&](Index i) {
      const Index run = first + i;
      solve_latents(setup_->prior, setup_->design.grids[run], evidence(run), paths[run], *context_);
    });
  }
}

Terms Alternation::terms(const Coordinates& coordinates) const {
  const Design& design = setup_->design;
  Terms terms;
  for (const double misfit : misfits()) terms.reconstruction += misfit;
  for (Index p = 0; p < ridges_.size(); ++p)
    terms.loading_penalty += ridges_[p] * loadings[p].squaredNorm();
  for (std::size_t run = 0; run < paths.size(); ++run)
    terms.latent_penalty += setup_->prior.penalty(design.grids[run], paths[run]);
  VectorXd unused = VectorXd::Zero(coordinates.start.size());
  terms.kernel_penalty = coordinates.penalty(kernels, unused);
  terms.total =
      terms.reconstruction + terms.loading_penalty + terms.latent_penalty + terms.kernel_penalty;
  return terms;
}

VectorXd Alternation::noises() const {
  const VectorXd all = misfits();
  Eigen::ArrayX2d sums = Eigen::ArrayX2d::Zero(ridges_.size(), 2);
  for (std::size_t b = 0; const Design::Block& block : setup_->design.blocks) {
    sums(block.pair, 0) += all[b++];
    sums(block.pair, 1) += block.weight;
  }
  return (sums.col(0) / sums.col(1)).max(0);
}

// The objective, less what does not depend on `x`.
double Alternation::kernel_objective(const Coordinates& coordinates, const VectorXd& x,
                                     VectorXd& gradient) const {
  gradient.setZero(x.size());
  const auto trial = coordinates.kernels(x);
  if (!trial) return kInvalid;
  const std::vector<Design::Block>& blocks = setup_->design.blocks;
  std::vector<Jet> parts(blocks.size());
  context_->for_each(std::ssize(blocks), [&](Index b) {
    if (!coordinates.learns(blocks[b].pair)) return;
    const Convolution convolution(blocks[b].placement, (*trial)[blocks[b].pair]);
    const auto [misfit, slope] = summaries_[b].misfit(convolution.apply(path_of(b)));
    parts[b] = {misfit, 2 * convolution.slopes(path_of(b), slope)};
  });
  double value = coordinates.penalty(*trial, gradient);
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    value += parts[b].value;
    coordinates.add_slopes(blocks[b].pair, (*trial)[blocks[b].pair], parts[b].slopes, gradient);
  }
  return value;
}

// With SciPy's settings for L-BFGS-B, as multimodalsrm calls it. True if that converged.
bool Alternation::update_kernels(const Coordinates& coordinates, VectorXd& x) {
  if (x.size() == 0) return true;
  const BoundedSearch search{.lower = coordinates.lower,
                             .upper = coordinates.upper,
                             .relative_gain = 1e-10,
                             .projected_gradient = 1e-5,
                             .most_steps = setup_->settings.kernel_max_iter};
  const double total = terms(coordinates).total;
  std::optional<double> first;
  const auto objective = [&](const VectorXd& point, VectorXd& gradient) {
    const double value = kernel_objective(coordinates, point, gradient);
    first = first.value_or(value);
    return total + (value - *first);
  };
  const BoundedSearch::Result end = search.minimize(objective, x);
  if (auto found = coordinates.kernels(end.point); found && end.value <= total) {
    x = end.point;
    set_kernels(std::move(*found));
  }
  return end.ending == BoundedSearch::Ending::converged;
}

// Paths that are held fix the lags at which they were fitted, so here they follow each trial. At
// their optimum, the gradient with them held is the whole gradient.
bool Alternation::update_kernels_with_paths(const Coordinates& coordinates, VectorXd& x) {
  // The objective is about 1 and bends far less, which would make the first steps tiny.
  constexpr double kGain = 100;
  const BoundedSearch search{.lower = coordinates.lower,
                             .upper = coordinates.upper,
                             .history = 20,
                             .relative_gain = 1e-10,
                             .projected_gradient = 1e-6,
                             .most_steps = setup_->settings.kernel_max_iter};
  Alternation trial = *this;
  double least = INFINITY;
  const auto objective = [&](const VectorXd& point, VectorXd& gradient) {
    auto moved = coordinates.kernels(point);
    if (!moved) return 2 * least + 1;
    trial.set_kernels(std::move(*moved));
    trial.update_paths();
    const double value = kGain * trial.terms(coordinates).total;
    std::ignore = trial.kernel_objective(coordinates, point, gradient);
    gradient *= kGain;
    if (value < least) {
      std::tie(least, x, kernels, convolutions_, paths) =
          std::tie(value, point, trial.kernels, trial.convolutions_, trial.paths);
    }
    return value;
  };
  return search.minimize(objective, x).ending != BoundedSearch::Ending::cut_short;
}

void Alternation::balance_scale(const Terms& terms) {
  const double scale = std::pow(terms.loading_penalty / terms.latent_penalty, 0.25);
  if (!std::isnormal(scale * scale)) return;
  for (Matrices& run : paths) {
    for (MatrixXd& path : run) path *= scale;
  }
  for (MatrixXd& own : loadings) own /= scale;
  for (Summary& summary : summaries_) {
    summary.pull /= scale;
    for (Summary::Stretch& stretch : summary.stretches) stretch.gram /= scale * scale;
  }
}

void Alternation::extrapolate(const Coordinates& coordinates, const VectorXd& step, VectorXd& x) {
  double best = terms(coordinates).total;
  for (int i = 0; i < kExtrapolations; ++i) {
    const VectorXd further =
        (x + std::ldexp(1, i) * step).cwiseMax(coordinates.lower).cwiseMin(coordinates.upper);
    auto moved = coordinates.kernels(further);
    if (!moved || further == x) return;
    Alternation trial = *this;
    trial.set_kernels(std::move(*moved));
    trial.update_paths();
    trial.update_loadings();
    const double total = trial.terms(coordinates).total;
    if (!(total < std::exchange(best, total))) return;
    *this = std::move(trial);
    x = further;
  }
}

void Alternation::converge(const Coordinates& coordinates, bool balance, LongTask& task,
                           Restart& record) {
  const Settings& settings = setup_->settings;
  std::vector<double>& history = record.objective_history;
  history = {terms(coordinates).total};
  VectorXd x = coordinates.start;
  while (!record.converged && std::ssize(history) <= settings.max_iter) {
    task.advance(static_cast<double>(history.size() - 1) / static_cast<double>(settings.max_iter));
    const VectorXd before = x;
    update_loadings();
    const bool together = settings.defaults == Defaults::assay && x.size() > 0;
    const bool settled =
        together ? update_kernels_with_paths(coordinates, x) : update_kernels(coordinates, x);
    if (!together) update_paths();
    if (balance) balance_scale(terms(coordinates));
    if (settings.kernel_extrapolation == true) extrapolate(coordinates, x - before, x);
    const double previous = history.back();
    const double scale = std::max(1.0, std::abs(previous));
    history.push_back(terms(coordinates).total);
    if (!(history.back() <= previous + kLargestRise * scale))
      throw Failure("the objective rose, or is not finite");
    record.converged = settled && previous - history.back() <= settings.tol * scale &&
                       ((x - before).array().abs() <= settings.kernel_tol.value_or(INFINITY)).all();
  }
  assess(coordinates, x, record);
}

void Alternation::assess(const Coordinates& coordinates, const VectorXd& x, Restart& record) const {
  const Design& design = setup_->design;
  const Residuals residuals = measure_residuals(design, signals(), ridges_, loadings, *context_);
  Terms& found = record.objective_components = terms(coordinates);
  for (std::size_t b = 0; b < design.blocks.size(); ++b)
    found.reconstruction_by_modality[design.blocks[b].source.modality] += residuals.misfits[b];
  found.reconstruction = residuals.misfits.sum();
  record.objective_history.back() = found.total =
      found.reconstruction + found.loading_penalty + found.latent_penalty + found.kernel_penalty;

  Eigen::Array2d latent = Eigen::Array2d::Zero();
  for (Index run = 0; run < std::ssize(paths); ++run) {
    const auto [gradient, right] =
        latent_residual(setup_->prior, design.grids[run], evidence(run), paths[run], *context_);
    latent += Eigen::Array2d(gradient, right);
  }
  VectorXd gradient;
  double steepest = std::isfinite(kernel_objective(coordinates, x, gradient)) ? 0 : NAN;
  for (Index i = 0; i < x.size(); ++i) {
    const double room = gradient[i] > 0 ? x[i] - coordinates.lower[i] : coordinates.upper[i] - x[i];
    if (room > 1e-8 * std::max(1.0, std::abs(x[i])))
      steepest = std::max(steepest, std::abs(gradient[i]));
  }
  record.stationarity = {residuals.relative_gradient,
                         std::sqrt(latent[0] / std::max(latent[1], 1e-30)), steepest};
}

std::vector<RunPaths> Alternation::report() const {
  const Design& design = setup_->design;
  std::vector<RunPaths> runs;
  for (std::size_t run = 0; run < paths.size(); ++run) {
    runs.push_back({design.runs[run], design.grids[run]});
    for (const MatrixXd& path : paths[run])
      runs.back().paths.push_back(to_matrix(path.transpose()));
  }
  for (const Design::Block& block : design.blocks) runs[block.run].sources.push_back(block.source);
  return runs;
}

}  // namespace assay::msrm::regularized
