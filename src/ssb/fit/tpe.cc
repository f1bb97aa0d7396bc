#include "ssb/fit/tpe.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/draws.h"
#include "core/numbers.h"

namespace assay::ssb {
namespace {

constexpr Index kRandomTrials = 10;
constexpr Index kCandidates = 24;
constexpr Index kMostGood = 25;
constexpr Index kRecent = 25;  // trials that keep their full weight

// Older trials fade, and the prior, which comes last, counts as one trial.
std::vector<double> weigh(Index count) {
  std::vector<double> weights(count + 1, 1);
  const Index faded = count - kRecent;
  const double oldest = 1 / static_cast<double>(count);
  for (Index i = 0; i < faded; ++i) {
    weights[i] = oldest + (1 - oldest) * static_cast<double>(i) /
                              static_cast<double>(std::max<Index>(faded - 1, 1));
  }
  const double total = std::reduce(weights.begin(), weights.end());
  for (double& weight : weights) weight /= total;
  return weights;
}

// Each Gaussian reaches the farther of its two neighbours.
std::vector<double> choose_deviations(const std::vector<double>& means) {
  const Index count = std::ssize(means);
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index i) { return means[i]; });
  const double narrowest = 1 / static_cast<double>(std::min<Index>(100, count + 2));
  std::vector<double> deviations(count);
  for (Index rank = 0; rank < count; ++rank) {
    const double mean = means[order[rank]];
    double reach = count == 1 ? std::max(mean, 1 - mean) : narrowest;
    if (rank > 0) reach = std::max(reach, mean - means[order[rank - 1]]);
    if (rank + 1 < count) reach = std::max(reach, means[order[rank + 1]] - mean);
    deviations[order[rank]] = reach;
  }
  return deviations;
}

}  // namespace

void Tpe::record(std::vector<double> point, double score) {
  points_.push_back(std::move(point));
  scores_.push_back(score);
}

std::vector<Mixture> Tpe::mixtures() const {
  std::vector<Index> ranked(scores_.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  std::ranges::stable_sort(ranked, std::greater(), [&](Index i) { return scores_[i]; });
  const auto good =
      std::min(kMostGood, static_cast<Index>(std::ceil(0.1 * static_cast<double>(ranked.size()))));
  std::vector<Mixture> all;
  for (const std::span<Index> group :
       {std::span(ranked).first(good), std::span(ranked).subspan(good)}) {
    std::ranges::sort(group);
    const std::vector<double> weights = weigh(std::ssize(group));
    for (Index d = 0; d < dimensions_; ++d) {
      Mixture mixture{weights, {}, {}};
      for (const Index trial : group) mixture.means.push_back(points_[trial][d]);
      mixture.deviations = choose_deviations(mixture.means);
      mixture.means.push_back(0.5);
      mixture.deviations.push_back(1);
      all.push_back(std::move(mixture));
    }
  }
  return all;
}

double Tpe::draw(const Mixture& mixture) {
  const Index i = draws::weighted_index(random_, mixture.weights);
  draws::Normal normal(mixture.means[i], mixture.deviations[i]);
  for (;;) {  // at least a third of the draws land inside
    if (const double value = normal(random_); value >= 0 && value <= 1) return value;
  }
}

std::vector<double> Tpe::propose() {
  std::vector<double> point(dimensions_);
  if (std::ssize(scores_) < kRandomTrials) {
    for (double& value : point) value = draws::uniform(random_);
    return point;
  }
  const std::vector<Mixture> all = mixtures();
  Image<double> candidates({2 * dimensions_, kCandidates});
  for (Index d = 0; d < dimensions_; ++d) {
    for (Index i = 0; i < kCandidates; ++i) {
      candidates(d, i) = candidates(dimensions_ + d, i) = draw(all[d]);
    }
  }
  const Image<double> densities = densities_(all, candidates);
  for (Index d = 0; d < dimensions_; ++d) {
    const auto ratio = [&](Index i) { return densities(d, i) - densities(dimensions_ + d, i); };
    Index best = 0;
    for (Index i = 1; i < kCandidates; ++i) best = ratio(i) > ratio(best) ? i : best;
    point[d] = candidates(d, best);
  }
  return point;
}

}  // namespace assay::ssb
