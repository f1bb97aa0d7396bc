#include "msrm/bayesian/preconditioner.h"

#include "core/numbers.h"
#include "msrm/cpu/products.h"

namespace assay::msrm::bayesian {

double noise_prior_precision(const Prior& prior) {
  return 4 / square(std::log(prior.quantile(0.84) / prior.quantile(0.16)));
}

Preconditioner::Preconditioner(const Design& design, const VectorXd& x, const Evaluation& at,
                               const VectorXd& timing_curvature, bool trades)
    : design_(design), diagonal_(x.size() - design.layout.first_noise()) {
  const Layout& layout = design.layout;
  const Priors& priors = design.settings.priors;
  const Index k = layout.factors;
  for (const MatrixXd& information : at.information)
    inverses_.push_back(solve_positive(information, MatrixXd::Identity(k + 1, k + 1)));
  diagonal_ << design.pair_counts.array() / 2 + noise_prior_precision(priors.noise),
      timing_curvature;
  diagonal_ = diagonal_.cwiseInverse();
  if (!trades) return;

  const MatrixXd loadings = loadings_in(layout, x).transpose();
  const auto [powers, axes] = symmetric_spectrum(cpu::inner_products(loadings, loadings));
  axes_ = axes;
  loadings_ = cpu::product(loadings, axes);
  const MatrixXd stiffness = (powers / square(priors.loading_sd)).replicate(1, k);
  stretch_curvature_ = 2 * (stiffness + stiffness.transpose()).array() + 2 * at.determined + 1;

  const Covariance covariance = design.covariance(x);
  shifts_ = loadings;
  for (const Layout::Pair& pair : layout.pairs) {
    shifts_.middleRows(pair.first_feature, pair.features) *=
        covariance.area(modality_of(layout, pair.modality));
  }
  // The precision of a Matérn path's mean is a quarter of its length in decay lengths.
  double of_mean = 0;
  for (const Design::Run& run : design.runs) {
    of_mean += std::numbers::sqrt3 * (run.domain[1] - run.domain[0]) /
               length_scale(design.settings, x) / 4;
  }
  MatrixXd curvature = cpu::inner_products(shifts_, shifts_) / square(priors.offset_sd);
  curvature.diagonal().array() += 1 + std::min(of_mean, at.determined);
  shift_inverse_ = solve_positive(curvature, MatrixXd::Identity(k, k));
}

VectorXd Preconditioner::operator()(const VectorXd& gradient, Context& context) const {
  const Layout& layout = design_.layout;
  const Priors& priors = design_.settings.priors;
  const auto by_offset = gradient.segment(layout.first_offset(), layout.features);
  VectorXd step(gradient.size());
  step << square(priors.loading_sd) * gradient.head(layout.first_offset()),
      square(priors.offset_sd) * by_offset, diagonal_.cwiseProduct(gradient.tail(diagonal_.size()));
  context.for_each(std::ssize(inverses_), [&](Index i) {
    const Panels::Panel& panel = design_.panels[i];
    write_panel(layout, panel, inverses_[i].lazyProduct(read_panel(layout, panel, gradient)), step);
  });
  if (axes_.size() == 0) return step;

  // A rotation changes nothing, so only the symmetric part counts.
  const MatrixXd by_loading = loadings_in(layout, gradient).transpose();
  const MatrixXd pull = cpu::product(cpu::inner_products(loadings_, by_loading), axes_);
  const MatrixXd stretch = ((pull + pull.transpose()) / 2).cwiseQuotient(stretch_curvature_);
  loadings_in(layout, step) +=
      cpu::product(loadings_, cpu::product(stretch, axes_.transpose())).transpose();
  cpu::add_product(1, shifts_,
                   cpu::product(shift_inverse_, cpu::inner_products(shifts_, by_offset)),
                   step.segment(layout.first_offset(), layout.features));
  return step;
}

}  // namespace assay::msrm::bayesian
