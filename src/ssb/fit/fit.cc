#include "ssb/fit/fit.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "core/numbers.h"
#include "ssb/fit/aliases.h"
#include "ssb/fit/branch.h"
#include "ssb/fit/broad.h"
#include "ssb/fit/checks.h"
#include "ssb/fit/depth.h"
#include "ssb/fit/errors.h"
#include "ssb/fit/grid_search.h"
#include "ssb/fit/refine.h"
#include "ssb/fit/samples.h"

namespace assay::ssb {
namespace {

constexpr Index kRefinementSamples = 200;
constexpr std::size_t kGridSamples = 48;
constexpr Index kLowBandSamples = 3000;
constexpr Index kLowBandValues = Index{1} << 24;  // bounds their memory on a large disk

// Each search after the first uses lower frequencies, and so reaches larger aberrations.
constexpr int kBands = 5;
constexpr double kBandRatio = 0.55;
constexpr std::size_t kFewestInBand = 3;

constexpr double kHopelessShare = 0.5;          // of the best first-order agreement
constexpr double kLargestHalfDifference = 0.5;  // radians rms

bool same_peak(const Solution& a, const Solution& b) {
  return a.model.transposed == b.model.transposed &&
         std::abs(std::remainder(a.model.rotation - b.model.rotation, kPi)) < kDegree &&
         std::abs(a.agreement - b.agreement) < 1e-3 * a.agreement;
}

double share_of_power(const Samples& samples, double agreement) {
  double power = 0;
  for (const Sample& sample : samples.list) power += sample.values->squaredNorm();
  return power > 0 ? agreement / power : 0;
}

// The outcome of searching half of a set of samples.
struct Attempt {
  Samples samples;
  Model first_order;
  Model full;
  double signal = 0;
};

class Fitter {
 public:
  Fitter(const Problem& problem, const SearchOptions& options)
      : problem_(problem),
        constraints_(options, {problem.calibration.voltage_kV, problem.calibration.semiangle_mrad}),
        top_order_(options.search == Search::standard || options.search == Search::broad
                       ? kHighestOrder
                       : 1) {
    fit_.options = options;
  }

  Fit run() {
    Attempt attempt = find_signal();
    fit_.signal_z = attempt.signal;
    Model model;
    {
      const auto timer = stage("refine");
      place_aliases(attempt);
      model = settle(attempt);
    }
    if (fit_.options.search == Search::broad) model = search_broadly(attempt, model);
    if (fit_.trusted_order > 0 && searching()) measure_errors(attempt.samples, model);
    attempt = {};
    if (fit_.trusted_order > 0) {
      const auto timer = stage("branch");
      const Branch branch =
          choose_branch({problem_.context, problem_.backend, problem_.scan, problem_.geometry,
                         problem_.calibration, problem_.uses_reference},
                        constraints_, model);
      model = branch.model;
      fit_.rotation_resolved = branch.resolved;
      fit_.warnings.insert(fit_.warnings.end(), branch.warnings.begin(), branch.warnings.end());
    }
    if (fit_.options.other_branch) {
      model = model.other_branch();
      fit_.rotation_resolved = false;
    }
    if (!constraints_.admits(model.coefficients[0])) {
      fit_.warnings.emplace_back("The best defocus lies outside the range that was given.");
    }
    // The trials were made before the branch was chosen.
    for (const Solution& trial : trials_) {
      const bool flipped = std::cos(trial.model.rotation - model.rotation) < 0;
      note_trial(constraints_.report(flipped ? trial.model.other_branch() : trial.model),
                 trial.agreement);
    }
    static_cast<Optics&>(fit_) = constraints_.report(model);
    return fit_;
  }

 private:
  [[nodiscard]] bool searching() const { return fit_.options.search != Search::none; }
  [[nodiscard]] Refiner refiner(const Samples& samples) const {
    return {problem_.backend, samples, constraints_};
  }
  Context::Stage stage(const char* name) { return {problem_.context, name, fit_.seconds}; }

  Attempt find_signal() {
    std::optional<Sampler> sampler;
    Samples strongest;
    {
      const auto timer = stage("frequencies");
      sampler.emplace(problem_.context, problem_.backend, problem_.scan, problem_.geometry);
      noise_floor_ = sampler->noise_floor();
      strongest = sampler->strongest(kRefinementSamples);
      problem_.strongest = {strongest, noise_floor_};
      problem_.strongest->samples.list.resize(
          std::min(Strongest::kCount, std::ssize(strongest.list)));
    }
    const auto timer = stage("search");
    Attempt first = search(std::move(strongest), kGridSamples, top_order_);
    if (first.signal >= kSignalThreshold) return first;
    // A weak glass has no strong frequencies, so ranking has picked noise.
    const Index count =
        std::min(kLowBandSamples, kLowBandValues / std::ssize(problem_.scan.pixels));
    Attempt second = search(sampler->low_band(count), count, 1);
    return second.signal > first.signal ? second : first;
  }

  // The first `count` samples below `limit`. Noise does not get to set the grid's pitch.
  [[nodiscard]] Samples band(const Samples& samples, double limit, std::size_t count) const {
    Samples chosen{samples.pixels, {}};
    Samples clear;
    for (const Sample& sample : samples.list) {
      if (chosen.list.size() == count || sample.frequency.norm() >= limit) continue;
      chosen.list.push_back(sample);
      if (stands_clear(sample, noise_floor_)) clear.list.push_back(sample);
    }
    if (count <= kGridSamples && clear.list.size() >= 2 * kFewestInBand) {
      const double reach = reach_of(clear);
      std::erase_if(chosen.list,
                    [&](const Sample& sample) { return sample.frequency.norm() > reach; });
    }
    return chosen;
  }

  // Adds the orders in two steps, since from afar the highest can pull the rest astray.
  [[nodiscard]] static Solution climb(const Refiner& on, const Solution& first_order, int order) {
    if (order == 1) return first_order;
    const Solution third = on.refine(first_order.model, std::min(order, 3));
    return order > 3 ? on.refine(third.model, order) : third;
  }

  bool unfold(Samples& samples, const Model& model) const {
    return unfold_aliases(problem_.backend, problem_.geometry, model, noise_floor_, samples);
  }

  [[nodiscard]] bool explains(Samples samples, const Model& model) const {
    unfold(samples, model);
    const Agreement agreement = problem_.backend.prepare(samples)->agreement(model);
    return explained_share(samples, agreement, noise_floor_) >= kLeastExplained;
  }

  [[nodiscard]] Attempt search(Samples samples, std::size_t grid_samples, int order) const {
    Attempt attempt{std::move(samples), constraints_.given(), constraints_.given()};
    if (!searching()) {
      attempt.signal = signal_score(problem_.backend, attempt.samples, attempt.full);
      return attempt;
    }
    const Samples training = alternate(attempt.samples, 0);
    const Refiner on_training = refiner(training);
    double best_first_order = 0;
    double best = 0;
    std::vector<Solution> climbed;
    double limit = INFINITY;
    for (int level = 0; level < kBands; ++level) {
      const Samples some = band(training, limit, grid_samples);
      if (some.list.size() < (level == 0 ? 1 : kFewestInBand)) break;
      limit = kBandRatio * reach_of(some);
      const Refiner on_band = refiner(some);
      for (const Model& cell :
           search_grid(problem_.context, problem_.backend, some, constraints_)) {
        const Solution first_order =
            on_training.refine(level == 0 ? cell : on_band.refine(cell, 1).model, 1);
        best_first_order = std::max(best_first_order, first_order.agreement);
        const auto same = [&](const Solution& other) { return same_peak(first_order, other); };
        if (first_order.agreement < kHopelessShare * best_first_order ||
            std::ranges::any_of(climbed, same) ||
            (best > 0 && !constraints_.admits(first_order.model.coefficients[0])))
          continue;
        climbed.push_back(first_order);
        const Solution start = fit_.options.tilt ? search_depth(on_band, on_training, first_order,
                                                                constraints_.units())
                                                 : first_order;
        const Solution full = climb(on_training, start, order);
        if (full.agreement <= best) continue;
        best = full.agreement;
        attempt.first_order = start.model;
        attempt.full = full.model;
      }
      if (explains(training, attempt.full)) break;
    }
    const Samples held_out = alternate(attempt.samples, 1);
    attempt.signal = std::max(signal_score(problem_.backend, held_out, attempt.first_order),
                              signal_score(problem_.backend, held_out, attempt.full));
    return attempt;
  }

  void place_aliases(Attempt& attempt) const {
    if (attempt.signal >= kSignalThreshold && unfold(attempt.samples, attempt.full) &&
        searching()) {
      // The frequencies gained sharpen the optics, which can then place more of them.
      attempt.full = refiner(attempt.samples).refine(attempt.full, top_order_).model;
      unfold(attempt.samples, attempt.full);
    }
  }

  // Leaves the attempt thin unless the depth matters.
  void review_depth(Attempt& attempt, const Refiner& on_all) {
    const Solution thin = on_all.refine(attempt.full.thin(), top_order_);
    if (attempt.signal >= kSignalThreshold &&
        depth_is_real(on_all.refine(attempt.full, top_order_), thin, noise_floor_,
                      constraints_.units())) {
      return;
    }
    attempt.full = thin.model;
    attempt.first_order = attempt.first_order.thin();
    fit_.warnings.emplace_back(
        "The data show no depth to the specimen, and so no tilt; both are reported as zero.");
  }

  // Fits all the samples, at the highest order that passes the checks.
  Model settle(Attempt& attempt) {
    const Refiner on_all = refiner(attempt.samples);
    fit_.warnings.clear();
    fit_.explained.reset();
    fitted_order_ = 1;
    if (fit_.options.tilt) review_depth(attempt, on_all);
    Model model = constraints_.given();
    if (attempt.signal < kSignalThreshold) {
      fit_.warnings.push_back(fmt::format(
          "No signal was found {}(z = {:.1f}, and {:g} is needed), so the image may be only noise.",
          searching() ? "" : "with the given optics ", attempt.signal, kSignalThreshold));
      if (searching()) model = on_all.refine(attempt.first_order, 1).model;
    } else if (searching()) {
      model = refine_trusted(attempt, on_all);
    } else {
      fit_.trusted_order = 1;
    }

    const Agreement agreement = on_all.kernels().agreement(model);
    fit_.agreement = share_of_power(attempt.samples, agreement.total);
    if (!fit_.explained) fit_.explained = explained_share(attempt.samples, agreement, noise_floor_);
    if (fit_.trusted_order > 0 && explains_too_little()) warn_of_poor_model();
    return model;
  }

  // The standard result stands unless a trial leads to a higher peak, and that passes the same
  // checks with a higher agreement.
  Model search_broadly(Attempt attempt, const Model& standard) {
    const auto timer = stage("trials");
    const Refiner on_all = refiner(attempt.samples);
    trials_ = run_trials(problem_.context, on_all.kernels(), constraints_, standard,
                         problem_.uses_reference ? reference::log_densities : cpu::log_densities);
    Solution best = on_all.refine(attempt.full, top_order_, Refiner::kFine);
    bool improved = false;
    for (const Model& start : distinct_trials(trials_, constraints_.units())) {
      const Solution found = on_all.refine(start, top_order_);
      if (found.agreement <= (1 + Refiner::kRough) * best.agreement) continue;
      best = found;
      improved = true;
    }
    for (Solution& trial : trials_)
      trial.agreement = share_of_power(attempt.samples, trial.agreement);
    if (!improved) return standard;

    const auto verdict = [&] {
      return std::tie(fit_.agreement, fit_.trusted_order, fit_.explained, fit_.warnings,
                      fitted_order_);
    };
    const std::tuple<double, int, std::optional<double>, std::vector<std::string>, int> before =
        verdict();
    attempt.full = best.model;
    attempt.first_order = on_all.refine(best.model, 1).model;
    Model model = settle(attempt);
    if (fit_.agreement > std::get<0>(before)) return model;
    verdict() = before;
    return standard;
  }

  void note_trial(const Optics& optics, double agreement) {
    const Values values = values_of(optics);
    for (const Parameter& row : parameters()) {
      if (row.bounds.reach == 0) continue;
      for (int i = 0; i < row.size(); ++i)
        fit_.trials[std::string(row.names.at(i))].push_back(values[row.index + i]);
    }
    fit_.trials["agreement"].push_back(agreement);
  }

  void measure_errors(const Samples& samples, const Model& model) {
    const auto timer = stage("errors");
    if (const auto covariance = refiner(samples).covariance(model, fitted_order_, noise_floor_)) {
      fit_.errors = name_errors(*covariance, model, fitted_order_, constraints_);
    }
  }

  [[nodiscard]] bool explains_too_little() const {
    return fit_.explained && *fit_.explained < kLeastExplained;
  }

  void warn_of_poor_model() {
    const bool given = !searching() || fit_.options.rotation_deg || fit_.options.transposed ||
                       !fit_.options.aberrations.empty();
    fit_.warnings.push_back(
        fmt::format("The model explains only {:.0f}% of the signal, as with {}{}a thick specimen "
                    "or a wrong calibration{}.",
                    100 * fit_.explained.value_or(0), given ? "a wrong given value, " : "",
                    fit_.options.search == Search::primary ? "higher aberrations, " : "",
                    top_order_ > 1 ? ", so only first-order aberrations are fitted" : ""));
  }

  Model refine_trusted(const Attempt& attempt, const Refiner& on_all) {
    fit_.trusted_order = 1;
    const Solution first_order = on_all.refine(attempt.first_order, 1, Refiner::kFine);
    if (top_order_ == 1) return first_order.model;

    Solution full = on_all.refine(attempt.full, top_order_, Refiner::kFine);
    fit_.explained =
        explained_share(attempt.samples, on_all.kernels().agreement(full.model), noise_floor_);
    if (explains_too_little()) return first_order.model;

    const Refiner on_even = refiner(alternate(attempt.samples, 0));
    const Refiner on_odd = refiner(alternate(attempt.samples, 1));
    int order = top_order_;
    for (; order > 1; --order) {
      if (order < top_order_)
        full = on_all.refine(climb(on_all, first_order, order).model, order, Refiner::kFine);
      const double difference = wavefront_rms(on_even.refine(full.model, order).model.coefficients -
                                              on_odd.refine(full.model, order).model.coefficients);
      if (difference <= kLargestHalfDifference) break;
    }
    fit_.trusted_order = order;
    if (order < top_order_) {
      fit_.warnings.push_back(fmt::format(
          "Two halves of the data disagree above order {}, so higher terms are reported as zero.",
          order));
    }
    // Terms that cannot be told from zero would only add their noise.
    const Index added = FreeNumbers(constraints_, full.model, order).count() -
                        FreeNumbers(constraints_, full.model, 1).count();
    const bool needed = order > 1 && gain_is_significant(full.agreement - first_order.agreement,
                                                         added, noise_floor_);
    if (needed) fitted_order_ = order;
    return needed ? full.model : first_order.model;
  }

  const Problem& problem_;
  Constraints constraints_;
  int top_order_;
  int fitted_order_ = 1;  // below the trusted order if the higher terms gained nothing
  double noise_floor_ = 0;
  std::vector<Solution> trials_;
  Fit fit_;
};

}  // namespace

Fit find_optics(const Problem& problem, const SearchOptions& options) {
  return Fitter(problem, options).run();
}

}  // namespace assay::ssb
