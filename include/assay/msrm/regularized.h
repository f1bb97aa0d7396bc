#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "assay/core/execution.h"
#include "assay/msrm/preparation.h"
#include "assay/msrm/response.h"

// R-MSRM: penalised least squares on a latent grid.
namespace assay::msrm {

enum class LatentPooling { shared, components, population, neighborhood };
enum class LoadingScaling { pair, feature };
enum class ResponseScaling { objective, likelihood };
enum class Init { random, spectral, hybrid };

// `scan` starts the lags where the modalities correlate best. `check` also tries them as given, and
// keeps the lower objective.
enum class LagInit { none, check, scan };

using Weights = std::map<std::string, double>;
using Affinity = std::map<std::string, Weights>;

// What is optional and left out follows `defaults`.
struct Settings {
  Index features = 10;
  double latent_dt = 0;
  std::optional<Responses> responses = {};  // without them, every modality is Identity
  LatentPooling latent_pooling = LatentPooling::shared;
  double latent_strength = 1;
  std::optional<Weights> modality_weights = {};
  double loading_ridge = 1e-3;
  LoadingScaling loading_penalty_scaling = LoadingScaling::pair;
  double latent_ridge = 1e-4;
  double temporal_strength = 1e-2;
  Index max_iter = 100;
  double tol = 1e-5;
  Index n_init = 1;
  std::optional<Init> init = {};
  std::uint32_t random_state = 0;
  std::optional<double> gap_threshold = {};
  Index kernel_max_iter = 50;
  bool balance_scale = true;
  std::optional<double> kernel_tol = {};
  std::optional<bool> kernel_extrapolation = {};
  std::optional<double> latent_timescale = {};  // sets temporal_strength from latent_ridge
  std::optional<LagInit> lag_init = {};
  std::optional<Edges> edge_observations = {};
  std::optional<ResponseScaling> response_penalty_scaling = {};
  Affinity affinity = {};
  Defaults defaults = Defaults::assay;
};

// How one participant's modality sees the latent path.
struct Mapping {
  Scaling scaling;
  Kernel kernel = {};
  Matrix loadings = {};  // feature by factor
  double noise = 0;      // the mean square that the fit left, in the features that it saw
};

// A stream that shaped a run's paths.
struct Source {
  std::string participant;
  std::string modality;
  Interval observed = {};
  std::vector<double> scored_times = {};
};

struct Grid {
  double start = 0;
  double step = 0;
  Index count = 0;
  Index padding = 0;  // nodes before the run's first time
  Interval domain = {};

  [[nodiscard]] std::vector<double> times() const;  // without the padding at either end
};

struct RunPaths {
  std::string run;
  Grid grid = {};
  std::vector<Matrix> paths = {};  // node by factor, one for each of Model::groups()
  std::vector<Source> sources = {};
};

struct Terms {
  Weights reconstruction_by_modality = {};
  double reconstruction = 0;
  double loading_penalty = 0;
  double latent_penalty = 0;
  double kernel_penalty = 0;
  double total = 0;
};

// The gradient's norm over that of the normal equations' right-hand side.
struct Stationarity {
  double loading_relative_residual = 0;
  double latent_relative_residual = 0;
  double kernel_max_abs_projected_gradient = 0;
};

struct Restart {
  Index restart = 0;
  std::uint32_t seed = 0;
  std::string initialization = {};
  std::string failure = {};  // nothing when the restart gave a fit
  bool converged = false;
  std::vector<double> objective_history = {};
  Terms objective_components = {};
  Stationarity stationarity = {};
};

struct RunRecord {
  std::string backend = "cpu";
  int threads = 1;
  std::map<std::string, double> seconds = {};
  std::vector<std::string> warnings = {};
};

struct Model {
  Settings settings;  // with nothing left open
  std::vector<std::string> participants = {};
  std::vector<Mapping> mappings = {};
  std::map<std::string, Kernel> group_kernels = {};
  std::vector<RunPaths> training = {};
  std::vector<Restart> restarts = {};
  Index best_restart = 0;  // a position in `restarts`
  std::optional<Restart> calibration = {};
  RunRecord record = {};
  std::vector<Preparation> preparations = {};  // of the pairs that need one
  std::vector<LagVerdict> lags = {};

  // The participants who share each path.
  [[nodiscard]] std::vector<std::vector<std::string>> groups() const;
  [[nodiscard]] const Mapping& mapping(const std::string& participant,
                                       const std::string& modality) const;
};

// With `only`, runs just those restarts; `best_of` then joins such fits into the whole one.
Model fit(const Settings& settings, const Data& data, const Execution& execution = {},
          std::span<const Index> only = {});
Model best_of(std::vector<Model> fits);

// The paths of new runs, with everything else frozen. To predict a stream, leave it out of `data`.
std::vector<RunPaths> condition(const Model& model, const Data& data,
                                const Execution& execution = {});

// The times at which a run's sources say something about a participant's path. Nothing where none
// of them is coupled to it.
std::optional<Interval> supported_domain(const Model& model, const RunPaths& run,
                                         const std::string& participant);

struct Series {
  Matrix values = {};  // NaN in rows that are not valid
  Flags valid = {};
  Interval domain = {};
};

Series latent(const Model& model, const RunPaths& run, const std::string& participant,
              std::span<const double> times);
Series predict(const Model& model, const RunPaths& run, const std::string& participant,
               const std::string& modality, std::span<const double> times);

struct Calibration {
  bool against_training = false;  // or against the fitted participants in the data
  Affinity affinity = {};         // edges from new participants to fitted ones
  std::optional<Weights> modality_weights = {};
};

// Adds the mappings in `data` that the model lacks, and changes no other.
Model calibrate(const Model& old, const Data& data, const Calibration& options = {},
                const Execution& execution = {});

}  // namespace assay::msrm
