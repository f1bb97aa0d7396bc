#include "ssb/fit/terms.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/numbers.h"
#include "ssb/fit/checks.h"

namespace assay::ssb {
namespace {

// What a model leaves of a sample's signal misleads a fit as noise of this many values would. It is
// set so that the intervals of simulated scans cover the truth.
constexpr double kPeakValues = 12;
constexpr double kDiffuseValues = 5;
// Reflections that a symmetry relates all err the same way.
constexpr double kSymmetricValues = 100;
// A remainder too small to show above the noise is taken to be this share of the signal.
constexpr double kLeastRemainder = 0.005;
constexpr double kNotableRemainder = 0.03;
constexpr double kLeastSmoothShare = 0.5;  // of a remainder that the model is to blame for
constexpr double kEdgeLoss = 0.14;
constexpr double kScaleShare = 0.3;

constexpr double kOrderSigmas = 3.3;
constexpr double kInstrumentSigmas = 3;
constexpr double kShearSigmas = 4;
constexpr double kSecondFactorSigmas = 2;
constexpr double kUsefulAgreement = 8;  // over the noise

constexpr double kStrongSignal = 400;   // over the noise; below it the instrument would only wander
constexpr double kLeftUngained = 0.02;  // over the noise
constexpr int kAddingRounds = 3;
constexpr int kRounds = 5;

constexpr std::array kInstrumentGroups{Group::spread, Group::scale, Group::shear};
constexpr std::array kOptionalGroups{Group::second, Group::third, Group::fourth, Group::fifth,
                                     Group::spread, Group::scale, Group::shear};

// Without the rings whose signal is so faint that their samples would add more noise than they are
// worth.
Samples in_bright_rings(const Samples& samples, const Agreement& agreement, const Noise& noise) {
  constexpr Index kRingSamples = 40;
  constexpr double kBrightEnough = 1.5;  // over the noise
  constexpr double kShareOfBrightest = 0.3;
  const Index count = std::ssize(samples.list);
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index i) { return samples.list[i].frequency.norm(); });
  const Index rings = std::clamp<Index>(count / kRingSamples, 1, 12);
  std::vector<Index> ring_of(count);
  std::vector<double> signals(rings);
  for (Index rank = 0; rank < count; ++rank) {
    const Index ring = ring_of[order[rank]] = rank * rings / count;
    signals[ring] += (agreement.by_sample[order[rank]] / noise.smooth - 1) *
                     static_cast<double>(rings) / static_cast<double>(count);
  }
  const double least = std::min(kBrightEnough, kShareOfBrightest * std::ranges::max(signals));
  Samples bright = samples.emptied();
  for (Index i = 0; i < count; ++i) {
    if (signals[ring_of[i]] >= least) bright.list.push_back(samples.list[i]);
  }
  return bright.list.empty() ? samples : bright;
}

// Between a crystal's peaks, samples only add their noise.
Samples useful_samples(const Backend& backend, const Drawn& drawn, const Model& start) {
  const auto& [samples, noise] = drawn;
  const Agreement agreement = backend.prepare(strained(samples, start))->agreement(start);
  if (!is_crystalline(samples, agreement, noise)) return in_bright_rings(samples, agreement, noise);
  Samples useful = samples.emptied();
  for (std::size_t i = 0; i < samples.list.size(); ++i) {
    if (agreement.by_sample[i] < kUsefulAgreement * noise.smooth &&
        !stands_clear(samples.list[i], noise.floor))
      continue;
    useful.list.push_back(samples.list[i]);
  }
  return useful.list.empty() ? samples : useful;
}

Absorption choose_absorption(const Backend& backend, const Samples& samples, const Noise& noise,
                             const Model& start) {
  const Agreement agreement =
      backend.prepare_instrument(samples, Absorption::fitted)->agreement(start);
  double gain = 0;
  for (const Factors& factors : agreement.factors)
    gain += factors.amplitude_norm * std::norm(factors.log_amplitude);
  const bool needed =
      gain > noise.smooth * gain_by_chance(2 * std::ssize(samples.list), kSecondFactorSigmas) ||
      measure_contrast(agreement, noise.smooth).is_needed();
  return needed ? Absorption::fitted : Absorption::ignored;
}

// The share of an agreement that is signal, and not the noise that the free factors take up.
double signal_share(const Agreement& agreement, const Noise& noise) {
  constexpr double kLeast = 0.05;
  double of_noise = 0;
  for (std::size_t i = 0; i < agreement.by_sample.size(); ++i)
    of_noise += noise.smooth * count_factors(agreement, i);
  return std::max(kLeast, 1 - of_noise / agreement.total);
}

bool is_physical(const Model& model) { return model.spread >= 0 && model.is_plausible(); }

}  // namespace

double lead_of(const Estimate& a, const Estimate& b) {
  return (a.agreement.total - b.agreement.total) / std::min(a.noise, b.noise) - (a.cost - b.cost);
}

bool Contrast::is_needed() const { return std::abs(value) > kInstrumentSigmas * error; }

Contrast measure_contrast(const Agreement& agreement, double noise) {
  double lost = 0;
  double predicted = 0;
  for (const auto& [phase, log_amplitude, norm] : agreement.factors) {
    lost -= norm * (log_amplitude * std::conj(phase)).real();
    predicted += norm * std::norm(phase);
  }
  if (!(predicted > 0)) return {};
  const double slope = lost / predicted;
  double scatter = 0;
  for (const auto& [phase, log_amplitude, norm] : agreement.factors)
    scatter += square(norm * ((log_amplitude + slope * phase) * std::conj(phase)).real());
  return {slope, std::sqrt(std::max(scatter, noise * predicted / 2)) / predicted};
}

TermChooser::TermChooser(const PreparedScan& prepared, const Constraints& constraints,
                         const Drawn& drawn, const Model& start)
    : TermChooser(prepared, constraints, useful_samples(prepared.backend, drawn, start),
                  drawn.noise, start) {}

TermChooser::TermChooser(const PreparedScan& prepared, const Constraints& constraints,
                         const Samples& useful, const Noise& noise, const Model& start)
    : backend_(prepared.backend),
      constraints_(constraints),
      noise_(noise),
      field_(2 / prepared.geometry.frequency_steps.colwise().norm().sum()),
      absorption_(choose_absorption(backend_, useful, noise, start)),
      refiner_(backend_, useful, constraints, absorption_) {
  for (const Group group : FreeNumbers(constraints, {}, Scope::everything()).groups())
    ++numbers_[group];
}

double TermChooser::cost_of(const Scope& scope, const Estimate& estimate) const {
  const double symmetric = estimate.symmetric_noise / estimate.noise;
  double cost = 0;
  for (const auto& [group, numbers] : numbers_) {
    if (!scope.has(group) || group == Group::first || group == Group::rim) continue;
    const double sigmas = group <= Group::fifth   ? kOrderSigmas
                          : group == Group::shear ? kShearSigmas
                                                  : kInstrumentSigmas;
    cost += gain_by_chance(numbers, sigmas) + (symmetric - 1) * gain_by_chance(1, sigmas);
    // Scattering more than once moves the sidebands' edges too.
    if (group == Group::scale || group == Group::shear)
      cost += kScaleShare * std::min(estimate.remainder, estimate.remainder_in_peaks) *
              estimate.agreement.total / estimate.noise;
  }
  return cost;
}

Estimate TermChooser::assess(const Model& model, const Scope& scope) const {
  Estimate estimate{model, scope, scope, refiner_.kernels().agreement(model)};
  const Agreement& agreement = estimate.agreement;
  double typical = 0;
  const double signal = signal_share(agreement, noise_);
  // Each pixel sees the field shifted, and so loses matter at one edge and gains it at the other.
  const double at_edges =
      kLeastRemainder + kEdgeLoss * model.coefficients.head<3>().norm() / field_;
  std::vector<double> remainders;
  for (std::size_t i = 0; i < agreement.by_sample.size(); ++i)
    remainders.push_back(remainder_of(samples().list[i], agreement.by_sample[i], noise_));
  // What differs from each pixel to the next, as a detector's own patterns do, is only more noise.
  const std::vector<double> smooth =
      std::reduce(remainders.begin(), remainders.end()) > kNotableRemainder * agreement.total
          ? smooth_remainders(samples(),
                              backend_.prepare_instrument(samples(), absorption_)->fitted(model))
          : remainders;
  const auto pixels = static_cast<double>(samples().pixels.positions.size());
  for (std::size_t i = 0; i < agreement.by_sample.size(); ++i) {
    const bool peak = samples().list[i].offset.has_value();
    const double seen = std::min(remainders[i], smooth[i] / kLeastSmoothShare);
    typical += (remainders[i] - seen) / pixels * agreement.by_sample[i] / agreement.total;
    const double unseen = (peak ? kLeastRemainder : at_edges) * agreement.by_sample[i] * signal;
    const double left = std::max(seen, unseen) / agreement.total;
    estimate.remainder += seen / agreement.total;
    estimate.remainder_in_peaks += peak ? left : 0;
    typical += left * agreement.by_sample[i] / (peak ? kPeakValues : kDiffuseValues);
  }
  estimate.noise = noise_.smooth / signal + typical;
  estimate.symmetric_noise =
      estimate.noise + estimate.remainder_in_peaks * agreement.total / kSymmetricValues;
  estimate.cost = cost_of(scope, estimate);
  return estimate;
}

Refiner::Plan TermChooser::plan(const Scope& scope, const Estimate& known) const {
  const double tolerance =
      std::min(Refiner::kRough, kLeftUngained * known.noise / known.agreement.total);
  return {scope, tolerance, nullptr, {samples().pixels.aperture, known.noise}};
}

Estimate TermChooser::fit(const Model& start, const Scope& scope) const {
  return assess(refiner_.refine(start, plan(scope, assess(start, scope))).model, scope);
}

void TermChooser::add_curvature(const Scope& widest, Estimate& estimate) const {
  const RimPrior rim(samples().pixels.aperture, estimate.noise);
  estimate.widest = widest;
  // A given magnitude frees its azimuth at any order.
  Scope measured = widest;
  for (const Parameter& row : parameters()) {
    if (!constraints_.holds(row, widest)) measured = measured.with(row.group);
  }
  estimate.curvature = signal_share(estimate.agreement, noise_) *
                       measure_curvature(backend_, samples(), absorption_, estimate.model,
                                         estimate.agreement, measured);
  estimate.curvature(kRim, kRim) += rim.stiffness;
  estimate.gradient = estimate.agreement.gradient;
  estimate.gradient[kRim] -= rim.stiffness * (estimate.model.rim - rim.usual);
}

// One group at a time comes or goes, or takes another's place, for as long as that pays.
Scope TermChooser::best_scope(const Estimate& estimate, bool may_add) const {
  const Quadratic quadratic = estimate.quadratic(constraints_);
  const auto worth = [&](const Scope& scope) {
    const auto [model, gain] = quadratic.peak(scope);
    return is_physical(model) ? gain / estimate.noise - cost_of(scope, estimate) : -INFINITY;
  };
  Scope best = estimate.scope;
  if (estimate.model.spread < 0) best = best.without(Group::spread);

  double highest = worth(best);
  for (bool moved = true; std::exchange(moved, false);) {
    const Scope from = best;
    const auto consider = [&](const Scope& scope) {
      const double value = worth(scope);
      if (!(value > highest)) return;
      highest = value;
      best = scope;
      moved = true;
    };
    for (const Group group : kOptionalGroups) {
      if (quadratic.count(group) == 0) continue;
      if (from.has(group)) consider(from.without(group));
      if (from.has(group) || !may_add) continue;
      consider(from.with(group));
      for (const Group other : {Group::second, Group::third, Group::fourth, Group::fifth}) {
        if (group <= Group::fifth && from.has(other)) consider(from.with(group).without(other));
      }
    }
  }
  return best;
}

Estimate TermChooser::choose(const Model& start, int order, int top_order) const {
  Scope scope = Scope::of(start, order).with(Group::rim);
  Scope widest = Scope::of(start, top_order).with(Group::rim);
  const Estimate before = assess(start, scope);
  const bool strong = before.agreement.total * signal_share(before.agreement, noise_) >
                      kStrongSignal * noise_.smooth;
  for (const Group group : kInstrumentGroups) {
    widest = widest.with(group);
    // Depth and spread are too alike to be freed together from afar.
    scope = scope.with(group, strong && !(group == Group::spread && scope.has(Group::depth)));
  }
  Estimate estimate = assess(refiner_.refine(start, plan(scope, before)).model, scope);
  add_curvature(widest, estimate);
  const auto within = [&](const Model& model, const Scope& terms) {
    const FreeNumbers free(constraints_, model, terms);
    return free.at(free.origin()).model;
  };
  for (int round = 0; round < kRounds; ++round) {
    const Scope next = best_scope(estimate, round < kAddingRounds);
    if (round > 0 && next == estimate.scope) break;
    // Far from its model the quadratic can mislead.
    const Model predicted = estimate.quadratic(constraints_).peak(next).model;
    std::vector<Model> starts{within(estimate.model, next), within(start, next)};
    if (predicted.is_plausible()) starts.push_back(predicted);
    const std::vector<Agreement> scores = refiner_.kernels().agreements(starts);
    Refiner::Plan onwards = plan(next, estimate);
    onwards.curvature = &estimate.curvature;
    const Model model =
        refiner_
            .refine(
                starts[std::ranges::max_element(scores, {}, &Agreement::total) - scores.begin()],
                onwards)
            .model;
    estimate = assess(model, next);
    add_curvature(widest, estimate);
  }
  return estimate;
}

}  // namespace assay::ssb
