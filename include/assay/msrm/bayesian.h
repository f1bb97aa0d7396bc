#pragma once

#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "assay/core/execution.h"
#include "assay/msrm/diagnostics.h"
#include "assay/msrm/donors.h"
#include "assay/msrm/mixture.h"
#include "assay/msrm/regularized.h"

// GP-MSRM: each latent factor is a Matérn-3/2 process, and is integrated out.
namespace assay::msrm::bayesian {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kGradientGate = 1e-3;

// Truncated to its bounds and renormalised. Densities are in the physical variable.
struct Prior {
  enum class Family { normal, lognormal, uniform };

  Family family = Family::normal;
  double loc = 0;
  double scale = 1;
  double lower = -kInfinity;
  double upper = kInfinity;

  [[nodiscard]] Prior bounded(Interval bounds) const;
  [[nodiscard]] double quantile(double probability) const;
};

void validate(const Prior& prior);

struct Priors {
  Prior noise = {Prior::Family::lognormal, -1, 1.5, 0};  // suits standardised data
  double loading_sd = 1;
  double offset_sd = 1;
  // By modality and parameter. One that is left out comes from the response, or is broad.
  std::map<std::string, std::map<std::string, Prior>> filters = {};
};

struct SearchConfig {
  Index starts = 16;
  Index maxiter = 1200;
  double ftol = 1e-12;
  double gtol = 1e-6;
  double physical_gradient_tolerance = kGradientGate;
};

struct SamplerConfig {
  Index chains = 4;
  Index warmup = 1000;
  Index draws = 1200;
  double start_objective_window = 5;
  double start_jitter = 0.08;
  std::vector<std::string> blocks = {};  // of loading, offset, noise, filter and gp; none means all
};

struct Feature {
  std::string participant;
  std::string modality;
  Index index = 0;
};

// What a Problem finds out about its data before the search, and so need not find out again.
struct Learned {
  std::vector<Target> pairs = {};              // that were looked at
  std::vector<Preparation> preparations = {};  // of those that need one
  std::vector<double> start = {};              // of the first search, for the prepared features
  std::vector<Optimum> optima = {};
};

// What is optional and left out follows `defaults`.
struct Settings {
  Priors priors = {};
  Index features = 1;
  Responses responses = {};  // a modality that is left out is Identity
  std::optional<double> length_scale = {};
  std::optional<Prior> length_scale_prior = {};  // with one, the length scale is learned
  std::optional<Feature> anchor = {};            // for one factor, a loading that is not negative
  std::vector<Feature> factor_anchors = {};      // for several, orients what is reported
  Weights run_baseline_sd = {};
  Weights noise_timescales = {};  // 0 is white noise
  std::optional<Index> response_quadrature_order = {};
  std::optional<Edges> edge_observations = {};
  SearchConfig search = {};
  SamplerConfig sampler = {};
  std::uint32_t random_state = 0;
  Defaults defaults = Defaults::assay;
  bool standardize = false;  // the priors are then for standardised features
  // The least white noise in a modality, as a share of its variance. It is learned, and is only
  // for a lone series: its smooth noise would otherwise pass for the path and bend its response.
  Weights noise_floors = {};
  std::optional<Learned> learned = {};
};

// The order of a parameter vector: loadings by feature and then factor, offsets, one noise
// variance for each pair, and the timing parameters.
struct Layout {
  struct Pair {
    std::string participant;
    std::string modality;
    Index first_feature = 0;
    Index features = 0;
  };
  // A free response parameter, or with no modality the length scale.
  struct Timing {
    std::optional<std::string> modality;
    std::string name;
    Prior prior;
  };

  Index factors = 0;
  Index features = 0;
  std::vector<Pair> pairs = {};
  std::vector<Timing> timing = {};
  Responses responses = {};  // of every modality, in order of first appearance
  Feature anchor = {};

  [[nodiscard]] Index first_offset() const { return features * factors; }
  [[nodiscard]] Index first_noise() const { return first_offset() + features; }
  [[nodiscard]] Index first_timing() const { return first_noise() + std::ssize(pairs); }
  [[nodiscard]] Index size() const { return first_timing() + std::ssize(timing); }
  [[nodiscard]] Index pair_of(const std::string& participant, const std::string& modality) const;
  [[nodiscard]] Index row_of(const Feature& feature) const;
  // Each modality's kernel at the parameters `x`.
  [[nodiscard]] std::vector<Kernel> kernels(std::span<const double> x) const;
};

// Three ways to the same numbers. Dense is the reference, and costs the cube of the number of
// values in a run; grouped, the cube of the number of distinct times; banded is linear.
enum class Form { banded, grouped, dense };
Form parse_form(std::string_view name);

struct Value {
  double objective = 0;  // the negative log likelihood less the log prior
  double negative_log_likelihood = 0;
  std::vector<double> gradient = {};
  Index fallbacks = 0;  // nodes with a singular precision, or all but tied in time
};

struct Start {
  Index start = 0;
  std::vector<double> parameters = {};
  double objective = 0;
  double negative_log_likelihood = 0;
  double physical_projected_gradient = 0;
  std::vector<Index> at_bounds = {};
  Index iterations = 0;
  Index function_evaluations = 0;
  Index fallbacks = 0;
  std::string message = {};

  [[nodiscard]] bool qualified() const { return physical_projected_gradient <= kGradientGate; }
};

struct Chain {
  Matrix draws = {};  // draw by parameter
  std::vector<double> log_likelihood = {};
  double timing_acceptance = 0;
};

// Over the quantities that a rotation of the factors leaves alone.
struct Verdict {
  std::map<std::string, Convergence> worst = {};  // by kind of quantity
  Convergence overall = {};
  Index quantities = 0;
  bool passes = false;
};

// Of a path or a stream, under one parameter vector after another.
struct Moments {
  std::vector<Matrix> means = {};  // time by factor, or by feature
  std::vector<Matrix> variances = {};
  Flags valid = {};

  // The equal mixture, which views these moments, and two of its own as matrices.
  [[nodiscard]] Mixture mixture() const;
  [[nodiscard]] Matrix mean() const;
  [[nodiscard]] Matrix standard_deviation() const;
};

// Laplace's approximation; that, rescaled to the spread between blocks of time; or the jackknife
// over runs.
enum class TimingErrors { laplace, blocks, runs };

// Standard errors, of a modality's delays less those of a reference.
struct DelayErrors {
  double lag = 0;
  double peak_delay = 0;
};

// Data prepared for one model. Copies share it, and threads may too. Parameters are always those
// of the original features.
class Problem {
 public:
  // The runs named in `domains` keep those, in place of the span of their data.
  Problem(const Settings& settings, const Data& data, const Execution& execution = {},
          const std::map<std::string, Interval>& domains = {});

  // Other runs of the same participants and modalities.
  [[nodiscard]] Problem with_data(const Data& data, const Execution& execution = {}) const;

  [[nodiscard]] const Settings& settings() const;  // with nothing left open
  [[nodiscard]] const Layout& layout() const;
  [[nodiscard]] const Data& data() const;
  [[nodiscard]] std::map<std::string, Interval> domains() const;
  [[nodiscard]] std::vector<Index> observations() const;  // scored, of each feature

  [[nodiscard]] Value value_gradient(std::span<const double> parameters, Form form = Form::banded,
                                     const Execution& execution = {}) const;

  // One search from each of the starts in `only`, or from all of them.
  [[nodiscard]] std::vector<Start> search(const Execution& execution = {},
                                          std::span<const Index> only = {}) const;

  // Searches over the pairs that `group` lacks, holding all else at `x`, its parameters. The
  // objectives are what the new pairs add to the group's.
  [[nodiscard]] std::vector<Start> calibrate(const Problem& group, std::span<const double> x,
                                             const Execution& execution = {}) const;

  [[nodiscard]] std::vector<Chain> sample(std::span<const Start> starts,
                                          const Execution& execution = {},
                                          std::span<const Index> only = {}) const;
  [[nodiscard]] Verdict judge(std::span<const Chain> chains, const Execution& execution = {}) const;

  // The rotation that makes the factor anchors' loadings lower triangular, or the identity.
  [[nodiscard]] Matrix orientation(std::span<const double> parameters) const;

  // The covariance of the timing parameters at the optimum `x`. It is NaN for those at a bound.
  [[nodiscard]] Matrix timing_covariance(std::span<const double> x, TimingErrors kind,
                                         const Execution& execution = {}) const;
  // By modality. They are NaN where a lag is at a bound.
  [[nodiscard]] std::map<std::string, DelayErrors> delay_errors(
      std::span<const double> x, const std::string& reference, TimingErrors kind,
      const Execution& execution = {}) const;
  [[nodiscard]] std::vector<LagVerdict> judge_lags(std::span<const Start> starts,
                                                   const Execution& execution = {}) const;

  // `draws` holds a parameter vector in each row. Paths are turned by `orientation`.
  [[nodiscard]] Moments latent(const Matrix& draws, const std::string& run,
                               std::span<const double> times,
                               const Execution& execution = {}) const;
  // From the values observed at exactly each time, and no others.
  [[nodiscard]] Moments instantaneous_latent(std::span<const double> parameters,
                                             const std::string& run_name,
                                             std::span<const double> times) const;
  // For a pair that has no data in this run.
  [[nodiscard]] Moments predict(const Matrix& draws, const std::string& run,
                                const std::string& participant, const std::string& modality,
                                std::span<const double> times, bool include_noise,
                                const Execution& execution = {}) const;
  // Joint draws, `count` for each parameter vector in turn, each time by factor.
  [[nodiscard]] std::vector<Matrix> sample_latent(const Matrix& draws, const std::string& run,
                                                  std::span<const double> times, Index count,
                                                  std::uint32_t seed,
                                                  const Execution& execution = {}) const;

 private:
  struct Frame;
  struct Shared;
  explicit Problem(std::shared_ptr<Shared> shared) : shared_(std::move(shared)) {}

  std::shared_ptr<Shared> shared_;
};

// The start with the least objective. Throws when none is finite.
const Start& best_of(std::span<const Start> starts);

// Evenly spaced positions in a chain of `length` draws, so that `chains` give at most `most` in
// all.
std::vector<Index> spaced_draws(Index chains, Index length, Index most);

struct Model {
  Settings settings;
  Data data = {};
  std::map<std::string, Interval> domains = {};
  std::vector<Scaling> standardizer = {};  // what was applied to `data`, if anything
  std::vector<Start> starts = {};
  std::vector<Chain> chains = {};  // none for a MAP fit
  std::optional<Verdict> verdict = {};
  RunRecord record = {};
  std::vector<LagVerdict> lags = {};

  [[nodiscard]] Problem problem(const Execution& execution = {}) const {
    return {settings, data, execution, domains};
  }
  // At most `most` evenly spaced draws, equally many from each chain; or the optimum alone.
  [[nodiscard]] Matrix draws(Index most = 200) const;
};

enum class Inference { map, posterior };

// Lets a caller run a fit's starts and chains elsewhere, such as on a cluster, and follow its
// stages.
struct FitHooks {
  std::function<std::vector<Start>()> search = {};  // in place of Problem::search
  std::function<std::vector<Chain>(std::span<const Start>)> sample = {};  // and of Problem::sample
  // Told when a stage begins, and again with its duration when it ends.
  std::function<void(std::string_view stage, std::optional<double> seconds)> stage = {};
};

// Searches, and for a posterior then samples and judges. A posterior with several factors needs
// factor_anchors.
Model fit(const Problem& problem, Inference inference, const Execution& execution = {},
          const FitHooks& hooks = {});

}  // namespace assay::msrm::bayesian
