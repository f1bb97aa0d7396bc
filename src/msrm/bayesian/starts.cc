#include "msrm/bayesian/starts.h"

#include "msrm/bayesian/shared.h"

namespace assay::msrm::bayesian {
namespace {

constexpr double kSameOptimumS = 0.25;

std::string widest_modality(const Design& design) {
  Weights counts;
  for (std::size_t p = 0; p < design.layout.pairs.size(); ++p)
    counts[design.layout.pairs[p].modality] += design.pair_counts[p];
  return std::ranges::max_element(counts, {}, &Weights::value_type::second)->first;
}

}  // namespace

void start_pair(const Design& design, Index p, double size, Random& random, VectorXd& x) {
  const Layout& layout = design.layout;
  const auto& [participant, modality, first, count] = layout.pairs[p];
  const auto variances = design.variances.segment(first, count);
  loadings_in(layout, x).middleCols(first, count) =
      size * random.normals(layout.factors, count).colwise().normalized() *
      (variances.cwiseMax(1e-12) / 2).cwiseSqrt().asDiagonal();
  x.segment(layout.first_offset() + first, count) = design.means.segment(first, count);
  const Prior& noise = design.settings.priors.noise;
  x[layout.first_noise() + p] =
      std::clamp(variances.mean() / 2, noise.quantile(1e-6), noise.quantile(1 - 1e-6));
}

// Even starts let the modality with the most data find the path and the others follow it, so that
// no two settle on different axes. Odd ones give all the same say.
VectorXd starting_point(const Design& design, Index start) {
  const Layout& layout = design.layout;
  Random random(design.settings.random_state, kStarts, start);
  const std::string leader = widest_modality(design);
  VectorXd x(layout.size());
  for (Index p = 0; p < std::ssize(layout.pairs); ++p)
    start_pair(design, p, start % 2 == 1 || layout.pairs[p].modality == leader ? 1 : kFaint, random,
               x);
  for (Index i = layout.first_timing(); const Layout::Timing& timing : layout.timing)
    x[i++] = timing.prior.quantile(start == 0 ? 0.5 : std::clamp(random.uniform(), 1e-5, 1 - 1e-5));
  return x;
}

VectorXd with_kernels(const Layout& layout, const Kernels& kernels, VectorXd x) {
  for (Index i = layout.first_timing(); const auto& [modality, name, prior] : layout.timing) {
    if (modality) {
      const Kernel& kernel = kernels.at(*modality);
      x[i] = std::clamp(kernel.parameters[kernel.index_of(name)], prior.lower, prior.upper);
    }
    ++i;
  }
  return x;
}

std::vector<Optimum> optima_of(const Layout& layout, std::span<const Start> starts) {
  const Start& best = best_of(starts);
  const auto at_best = peak_delays(kernels_at(layout, best.parameters));
  std::vector<Optimum> optima;
  for (const Start& start : starts) {
    if (!std::isfinite(start.objective)) continue;
    Optimum own{peak_delays(kernels_at(layout, start.parameters)),
                start.objective - best.objective};
    if (std::ranges::any_of(own.peak_delays, [&](const auto& peak) {
          return std::abs(peak.second - at_best.at(peak.first)) > kSameOptimumS;
        }))
      optima.push_back(std::move(own));
  }
  return optima;
}

}  // namespace assay::msrm::bayesian
