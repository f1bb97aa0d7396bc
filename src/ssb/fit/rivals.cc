#include "ssb/fit/rivals.h"

#include <algorithm>
#include <cmath>

#include "core/numbers.h"
#include "ssb/fit/aliases.h"

namespace assay::ssb {
namespace {

constexpr Index kScreeningSamples = 24;
constexpr std::size_t kMostContenders = 4;
constexpr double kRuledOut = 8;  // in units of the noise

// Seen through a mirror, defocus is astigmatism. Microscopes seldom have more of that than this, in
// radians at the aperture's edge.
constexpr double kUsualAstigmatism = 1.5;
constexpr double kAstigmatismTail = 3;

bool same_optics(const Model& a, const Model& b) {
  constexpr double kNearRotation = 5 * kDegree;
  constexpr double kNearWavefront = 0.5;
  const Model near = std::cos(a.rotation - b.rotation) > 0 ? b : b.other_branch();
  return a.transposed == b.transposed &&
         std::cos(a.rotation - near.rotation) > std::cos(kNearRotation) &&
         (a.coefficients - near.coefficients).head<3>().norm() / std::sqrt(12) < kNearWavefront;
}

// The starts whose thin fits come near enough to the leader's for a depth to reverse their order.
std::vector<Model> screen(const PreparedScan& prepared, const Constraints& constraints,
                          const Attempt& attempt, const Settled& leader) {
  const Samples few =
      leading(attempt.drawn.samples,
              attempt.drawn.samples.list.size() > kRefinementSamples ? 10000 : kScreeningSamples);
  const Refiner on_few(prepared.backend, few, constraints);
  const double own = on_few.refine(attempt.first_order, 1).agreement;
  const double unexplained = 1 - leader.score.explained.value_or(0.85);
  const double least = std::max(0.4, 0.97 - 1.2 * unexplained) * own;

  std::vector<Solution> peaks(attempt.others.size());
  prepared.context.for_each(std::ssize(peaks),
                            [&](Index i) { peaks[i] = on_few.refine(attempt.others[i], 1); });
  std::ranges::stable_sort(peaks, std::greater(), &Solution::agreement);
  std::vector<Model> chosen{attempt.first_order, leader.model};
  for (const auto& [model, agreement] : peaks) {
    const auto same = [&model = model](const Model& other) { return same_optics(model, other); };
    if (agreement >= least && chosen.size() < 2 + kMostContenders &&
        std::ranges::none_of(chosen, same) && constraints.admits(model.coefficients[0]))
      chosen.push_back(model);
  }
  return {chosen.begin() + 2, chosen.end()};
}

double standing(const Settled& peak, double noise) {
  const double astigmatism = peak.model.coefficients.segment<2>(1).norm();
  return peak.total / noise - peak.choice->estimate.cost -
         kAstigmatismTail * std::log1p(square(astigmatism / kUsualAstigmatism));
}

}  // namespace

Contest hold_contest(const PreparedScan& prepared, const Constraints& constraints,
                     const Attempt& attempt) {
  std::vector<Settled> peaks{settle(prepared, constraints, attempt, constraints.top_order())};
  if (!peaks[0].choice) return {std::move(peaks[0]), {}};
  for (const Model& start : screen(prepared, constraints, attempt, peaks[0])) {
    Settled peak = settle(prepared, constraints, {attempt.drawn, start, start, attempt.signal},
                          constraints.top_order());
    if (constraints.admits(peak.model.coefficients[0])) peaks.push_back(std::move(peak));
  }
  // A second factor gains the noise's power even where it is not needed.
  const bool any_absorbs = std::ranges::count(peaks, Absorption::fitted, &Settled::absorption) > 0;
  double noise = INFINITY;
  for (Settled& peak : peaks) {
    noise = std::min(noise, peak.choice->estimate.noise);
    if (any_absorbs && peak.absorption == Absorption::ignored)
      peak.total = prepared.backend.prepare_instrument(peak.samples, Absorption::fitted)
                       ->agreement(peak.model)
                       .total;
  }
  std::ranges::stable_sort(peaks, std::greater(),
                           [&](const Settled& peak) { return standing(peak, noise); });

  Contest contest{peaks[0], {}};
  std::vector<Model> listed{peaks[0].model};
  for (const Settled& peak : peaks) {
    const auto same = [&](const Model& other) { return same_optics(peak.model, other); };
    if (standing(peaks[0], noise) - standing(peak, noise) > kRuledOut ||
        std::ranges::any_of(listed, same))
      continue;
    listed.push_back(peak.model);
    contest.rivals.push_back(peak);
  }
  return contest;
}

}  // namespace assay::ssb
