#include "msrm/bayesian/priors.h"

#include <algorithm>

#include "core/numbers.h"
#include "core/reject.h"
#include "msrm/special.h"

namespace assay::msrm::bayesian {
namespace {

// The bounds as those of a standard normal variable.
Interval standard_bounds(const Prior& prior) {
  const bool logarithmic = prior.family == Prior::Family::lognormal;
  const auto standard = [&](double bound) {
    return ((logarithmic ? std::log(std::max(bound, 0.0)) : bound) - prior.loc) / prior.scale;
  };
  return {standard(prior.lower), standard(prior.upper)};
}

double normal_cost(const Eigen::Ref<const VectorXd>& x, double sd) {
  return x.squaredNorm() / (2 * sd * sd) +
         static_cast<double>(x.size()) * std::log(kRootTwoPi * sd);
}

}  // namespace

Prior Prior::bounded(Interval bounds) const {
  const double least = family == Family::lognormal ? 0 : -kInfinity;
  return {family, loc, scale, std::max({least, lower, bounds[0]}), std::min(upper, bounds[1])};
}

double Prior::quantile(double probability) const {
  require_range("probability", probability, 0, 1);
  if (family == Family::uniform) return std::lerp(lower, upper, probability);
  const auto [low, high] = standard_bounds(*this);
  const double mass = normal_mass(low, high);
  const double below = normal_cdf(low) + probability * mass;
  const double above = normal_cdf(-high) + (1 - probability) * mass;
  const double x = loc + scale * (below < above ? normal_quantile(below) : -normal_quantile(above));
  return std::clamp(family == Family::lognormal ? std::exp(x) : x, lower, upper);
}

void validate(const Prior& prior) {
  require_range("prior's location", prior.loc, -1e100, 1e100);
  require_range("prior's scale", prior.scale, 1e-100, 1e100);
  if (!(prior.lower < prior.upper))
    reject("A prior's bounds must be increasing, not {:g} and {:g}.", prior.lower, prior.upper);
  if (prior.family == Prior::Family::uniform) {
    if (!std::isfinite(prior.upper - prior.lower)) reject("A uniform prior needs finite bounds.");
    return;
  }
  if (prior.family == Prior::Family::lognormal && prior.lower < 0 && std::isfinite(prior.lower))
    reject("A lognormal prior's lower bound cannot be negative.");
  if (const auto [low, high] = standard_bounds(prior); !(normal_mass(low, high) > 1e-300))
    reject("A prior has no mass between its bounds, {:g} and {:g}.", prior.lower, prior.upper);
}

Cost prior_cost(const Prior& prior, double x) {
  if (prior.family == Prior::Family::uniform) return {std::log(prior.upper - prior.lower), 0};
  const auto [low, high] = standard_bounds(prior);
  const double constant = std::log(kRootTwoPi * prior.scale) + std::log(normal_mass(low, high));
  if (prior.family == Prior::Family::normal) {
    const double z = (x - prior.loc) / prior.scale;
    return {z * z / 2 + constant, z / prior.scale};
  }
  const double z = (std::log(x) - prior.loc) / prior.scale;
  return {z * z / 2 + constant + std::log(x), (z / prior.scale + 1) / x};
}

double prior_cost(const Settings& settings, const Layout& layout, const VectorXd& x,
                  VectorXd* gradient) {
  const Priors& priors = settings.priors;
  const auto loadings = x.head(layout.first_offset());
  const auto offsets = x.segment(layout.first_offset(), layout.features);
  double total = normal_cost(loadings, priors.loading_sd) + normal_cost(offsets, priors.offset_sd);
  if (layout.factors == 1) total -= std::numbers::ln2;
  if (gradient != nullptr) {
    gradient->head(loadings.size()) += loadings / square(priors.loading_sd);
    gradient->segment(loadings.size(), offsets.size()) += offsets / square(priors.offset_sd);
  }
  for (Index i = layout.first_noise(); i < x.size(); ++i) {
    const Index timing = i - layout.first_timing();
    const Cost cost = prior_cost(timing < 0 ? priors.noise : layout.timing[timing].prior, x[i]);
    total += cost.value;
    if (gradient != nullptr) (*gradient)[i] += cost.slope;
  }
  return total;
}

bool within_support(const Settings& settings, const Layout& layout, const VectorXd& x) {
  for (Index i = layout.first_noise(); i < x.size(); ++i) {
    const Index timing = i - layout.first_timing();
    const Prior& prior = timing < 0 ? settings.priors.noise : layout.timing[timing].prior;
    if (!(x[i] >= prior.lower && x[i] <= prior.upper)) return false;
  }
  return true;
}

void fix_sign(const Layout& layout, VectorXd& x) {
  if (layout.factors == 1 && x[layout.row_of(layout.anchor)] < 0) x.head(layout.features) *= -1;
}

}  // namespace assay::msrm::bayesian
