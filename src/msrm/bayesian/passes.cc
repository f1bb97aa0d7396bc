#include "msrm/bayesian/passes.h"

#include "core/numbers.h"
#include "msrm/cpu/products.h"

namespace assay::msrm::bayesian {
namespace {

// With the offsets measured from the features' means, as the values are.
MatrixXd centered_panel(const Design& design, const Panels::Panel& panel, const VectorXd& x) {
  MatrixXd columns = read_panel(design.layout, panel, x);
  for (Index j = 0; j < columns.cols(); ++j)
    columns(design.layout.factors, j) -= design.means[panel.features[j]];
  return columns;
}

double noise_of(const Design& design, Index pair, const VectorXd& x) {
  return x[design.layout.first_noise() + pair];
}

}  // namespace

MatrixXd read_panel(const Layout& layout, const Panels::Panel& panel, const VectorXd& x) {
  const Index k = layout.factors;
  MatrixXd columns(k + 1, panel.features.size());
  double* to = columns.data();
  for (const Index f : panel.features) {
    for (Index a = 0; a < k; ++a) *to++ = x[f * k + a];
    *to++ = x[layout.first_offset() + f];
  }
  return columns;
}

void write_panel(const Layout& layout, const Panels::Panel& panel, const MatrixXd& columns,
                 VectorXd& x) {
  const Index k = layout.factors;
  const double* from = columns.data();
  for (const Index f : panel.features) {
    for (Index a = 0; a < k; ++a) x[f * k + a] = *from++;
    x[layout.first_offset() + f] = *from++;
  }
}

VectorXd prior_precision(const Design& design) {
  const Priors& priors = design.settings.priors;
  VectorXd precision = VectorXd::Constant(design.layout.factors + 1, 1 / square(priors.loading_sd));
  precision[design.layout.factors] = 1 / square(priors.offset_sd);
  return precision;
}

std::vector<Evidence> gather_evidence(const Design& design, const VectorXd& x, Context& context,
                                      std::optional<Index> only) {
  struct Share {
    MatrixXd gram;
    Matrices pulls;  // by segment
  };
  const Index k = design.layout.factors;
  const auto wanted = [&](Index stretch) {
    return !only || design.stretches[stretch].run == *only;
  };
  Matrices grams(design.stretches.size(), MatrixXd::Zero(k, k + 1));
  Matrices pulls;
  for (const Stretch& stretch : design.stretches)
    pulls.emplace_back(MatrixXd::Zero(stretch.ones.size(), k));
  context.fold_in_order(
      std::ssize(design.panels),
      [&](Index i) {
        const MatrixXd columns = centered_panel(design, design.panels[i], x).transpose();
        Share share{cpu::inner_products(columns.leftCols(k), columns), {}};
        for (const Panels::Segment& segment : design.panels[i].segments)
          share.pulls.push_back(
              wanted(segment.pattern) ? segment.times(columns.leftCols(k), context) : MatrixXd());
        return share;
      },
      [&](Index i, const Share& share) {
        for (std::size_t s = 0; s < share.pulls.size(); ++s) {
          const Index stretch = design.panels[i].segments[s].pattern;
          if (!wanted(stretch)) continue;
          grams[stretch] += share.gram;
          pulls[stretch] += share.pulls[s];
        }
      });

  std::vector<Evidence> all(design.runs.size());
  for (Index s = 0; s < std::ssize(design.stretches); ++s) {
    if (!wanted(s)) continue;
    const Stretch& stretch = design.stretches[s];
    Evidence& evidence = all[stretch.run];
    if (evidence.pull.size() == 0) {
      const Index nodes = std::ssize(design.runs[stretch.run].planner->nodes());
      evidence = {MatrixXd::Zero(k * k, nodes), MatrixXd::Zero(k, nodes)};
    }
    const double noise = noise_of(design, stretch.pair, x);
    const MatrixXd precision = grams[s].leftCols(k) / noise;
    MatrixXd& pull = pulls[s];
    cpu::add_outer(-1, stretch.ones, grams[s].col(k), pull);
    if (const double shrinkage = stretch.shrinkage(noise); shrinkage > 0) {
      cpu::add_product(-shrinkage, stretch.ones, cpu::inner_products(stretch.ones, pull), pull);
      evidence.baselines.push_back({&stretch, shrinkage * precision});
    }
    pull /= noise;
    for (Index n = 0; n < pull.rows(); ++n) {
      const Index node = stretch.nodes[n];
      for (Index a = 0; a < k * k; ++a) evidence.precision(a, node) += precision(a);
      for (Index a = 0; a < k; ++a) evidence.pull(a, node) += pull(n, a);
    }
  }
  return all;
}

Regression regress(const Design& design, const VectorXd& x, const Matrices& paths,
                   Context& context) {
  const Index k = design.layout.factors;
  const Index count = std::ssize(design.stretches);
  Matrices regressors(count);
  Matrices grams(count);
  for (Index s = 0; s < count; ++s) {
    const Stretch& stretch = design.stretches[s];
    regressors[s].resize(stretch.ones.size(), k + 1);
    for (Index n = 0; n < stretch.ones.size(); ++n) {
      for (Index a = 0; a < k; ++a) regressors[s](n, a) = paths[stretch.run](a, stretch.nodes[n]);
    }
    regressors[s].col(k) = stretch.ones;
    grams[s] = cpu::inner_products(regressors[s], regressors[s]);
  }

  using Errors = std::vector<Regression::Errors>;
  const Index last = std::ssize(design.panels) - 1;
  Regression result{std::vector<Regression::Panel>(design.panels.size()), Errors(count)};
  // Backwards, to start on what the first pass left in the cache.
  context.fold_in_order(
      last + 1,
      [&](Index i) {
        const Panels::Panel& panel = design.panels[last - i];
        const MatrixXd columns = centered_panel(design, panel, x);
        auto& [information, score] = result.panels[last - i];
        information.setZero(k + 1, k + 1);
        score.setZero(k + 1, columns.cols());
        MatrixXd moments(k + 1, columns.cols());
        Errors errors;
        for (const Panels::Segment& segment : panel.segments) {
          const Index s = segment.pattern;
          errors.push_back({segment.residual_moments(regressors[s], columns, moments, context)});
          information += grams[s];
          score += moments;
          const double shrinkage = design.stretches[s].shrinkage(noise_of(design, panel.pair, x));
          if (shrinkage == 0) continue;
          errors.back().along = moments.row(k).squaredNorm() / grams[s](k, k);
          information -= shrinkage * grams[s].col(k).lazyProduct(grams[s].row(k));
          score -= shrinkage * grams[s].col(k).lazyProduct(moments.row(k));
        }
        return errors;
      },
      [&](Index i, const Errors& errors) {
        for (std::size_t s = 0; s < errors.size(); ++s) {
          Regression::Errors& sum = result.errors[design.panels[last - i].segments[s].pattern];
          sum = {sum.total + errors[s].total, sum.along + errors[s].along};
        }
      });
  return result;
}

void add_spreads(const Design& design, const VectorXd& x, const std::vector<Spread>& spreads,
                 Regression& regression) {
  const Index k = design.layout.factors;
  for (std::size_t i = 0; i < design.panels.size(); ++i) {
    const Panels::Panel& panel = design.panels[i];
    const MatrixXd loadings = read_panel(design.layout, panel, x).topRows(k).transpose();
    const MatrixXd products = cpu::inner_products(loadings, loadings);
    MatrixXd sum = MatrixXd::Zero(k, k);
    for (const Panels::Segment& segment : panel.segments) {
      const Index s = segment.pattern;
      const Stretch& stretch = design.stretches[s];
      sum += spreads[s].summed -
             stretch.shrinkage(noise_of(design, panel.pair, x)) * spreads[s].of_sum;
      regression.errors[s].total += spreads[s].summed.cwiseProduct(products).sum();
      regression.errors[s].along +=
          spreads[s].of_sum.cwiseProduct(products).sum() / stretch.squared_length;
    }
    regression.panels[i].information.topLeftCorner(k, k) += sum;
    regression.panels[i].score.topRows(k) -= cpu::product(loadings, sum).transpose();
  }
}

Cost noise_cost(const Stretch& stretch, Regression::Errors errors, double noise) {
  Cost cost;
  const auto add = [&](double squares, Index dimensions, double variance) {
    const auto count = static_cast<double>(dimensions * stretch.features);
    cost.value += (squares / variance + count * std::log(variance)) / 2;
    cost.slope += (count - squares / variance) / (2 * variance);
  };
  add(errors.total - errors.along, stretch.ones.size() - 1, noise);
  add(errors.along, 1, noise + stretch.baseline_variance * stretch.squared_length);
  return cost;
}

}  // namespace assay::msrm::bayesian
