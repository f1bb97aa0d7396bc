#include "msrm/regularized/loadings.h"

#include "msrm/cpu/products.h"

namespace assay::msrm::regularized {
namespace {

using Panel = Panels::Panel;

struct Share {
  MatrixXd gram;
  Matrices pulls;  // by segment
};

// `grams` goes by pattern.
void add_stretches(const std::vector<Panels::Pattern>& patterns, const Matrices& grams,
                   std::vector<Summary>& summaries) {
  std::vector<Flags> breaks;  // by block: whether a stretch ends before each row
  for (const Summary& summary : summaries) breaks.emplace_back(summary.pull.cols() + 1);
  for (const auto& [block, rows] : patterns) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (i == 0 || rows[i - 1] + 1 < rows[i]) breaks[block][rows[i]] = 1;
      if (i + 1 == rows.size() || rows[i] + 1 < rows[i + 1]) breaks[block][rows[i] + 1] = 1;
    }
  }
  for (std::size_t block = 0; block < summaries.size(); ++block) {
    auto& [pull, stretches] = summaries[block];
    for (Index first = 0, end = 1; end <= pull.cols(); ++end) {
      if (breaks[block][end] != 0)
        stretches.push_back(
            {std::exchange(first, end), end, MatrixXd::Zero(pull.rows(), pull.rows())});
    }
  }
  for (std::size_t i = 0; i < patterns.size(); ++i) {
    auto stretch = summaries[patterns[i].stream].stretches.begin();
    for (const Index row : patterns[i].rows) {
      while (stretch->end <= row) ++stretch;
      if (stretch->first == row) stretch->gram += grams[i];
    }
  }
}

// `loadings_of` gives a panel's loadings, feature by factor.
template <typename Loadings>
std::vector<Summary> sweep(const Design& design, Index factors, Context& context,
                           const Loadings& loadings_of) {
  const Panels& panels = design.panels;
  std::vector<Summary> summaries;
  for (const Design::Block& block : design.blocks) {
    const Index rows = block.placement.gains.size();
    summaries.push_back({MatrixXd::Zero(factors, rows)});
  }
  Matrices grams(panels.patterns.size(), MatrixXd::Zero(factors, factors));
  context.fold_in_order(
      std::ssize(panels.panels),
      [&](Index i) {
        const MatrixXd loadings = loadings_of(panels.panels[i]);
        Share share{cpu::inner_products(loadings, loadings), {}};
        for (const Panels::Segment& segment : panels.panels[i].segments)
          share.pulls.push_back(segment.times(loadings, context));
        return share;
      },
      [&](Index i, const Share& share) {
        for (std::size_t s = 0; s < share.pulls.size(); ++s) {
          const Index pattern = panels.panels[i].segments[s].pattern;
          const auto& [block, rows] = panels.patterns[pattern];
          summaries[block].pull(Eigen::indexing::all, rows) += share.pulls[s].transpose();
          grams[pattern] += share.gram;
        }
      });
  add_stretches(panels.patterns, grams, summaries);
  return summaries;
}

}  // namespace

MatrixXd gather(const Design& design, const Panels::Segment& segment, const Matrices& signals) {
  const auto& [block, rows] = design.panels.patterns[segment.pattern];
  return signals[block](Eigen::indexing::all, rows).transpose();
}

std::pair<double, MatrixXd> Summary::misfit(const MatrixXd& signal) const {
  MatrixXd slope = -pull;
  for (const auto& [first, end, gram] : stretches)
    cpu::add_product(1, gram, signal.middleCols(first, end - first),
                     slope.middleCols(first, end - first));
  return {signal.cwiseProduct(slope - pull).sum(), std::move(slope)};
}

std::vector<Summary> summarize(const Design& design, const Matrices& loadings, Context& context) {
  return sweep(design, loadings.front().rows(), context, [&](const Panel& panel) -> MatrixXd {
    return loadings[panel.pair](Eigen::indexing::all, panel.features).transpose();
  });
}

std::vector<Summary> solve_loadings(const Design& design, const Matrices& signals,
                                    const VectorXd& ridges, Matrices& loadings, Context& context) {
  const Index factors = signals.front().rows();
  return sweep(design, factors, context, [&](const Panel& panel) -> MatrixXd {
    MatrixXd normal = ridges[panel.pair] * MatrixXd::Identity(factors, factors);
    MatrixXd right = MatrixXd::Zero(std::ssize(panel.features), factors);
    for (const Panels::Segment& segment : panel.segments) {
      const MatrixXd signal = gather(design, segment, signals);
      normal += cpu::inner_products(signal, signal);
      right += segment.transposed_times(signal, context);
    }
    const MatrixXd solved = solve_positive(normal, right.transpose());
    loadings[panel.pair](Eigen::indexing::all, panel.features) = solved;
    return solved.transpose();
  });
}

Residuals measure_residuals(const Design& design, const Matrices& signals, const VectorXd& ridges,
                            const Matrices& loadings, Context& context) {
  struct Part {
    std::vector<double> misfits;
    double gradient;
    double right;
  };
  const std::vector<Panel>& panels = design.panels.panels;
  VectorXd misfits = VectorXd::Zero(std::ssize(design.blocks));
  double gradient = 0;
  double right = 0;
  context.fold_in_order(
      std::ssize(panels),
      [&](Index i) {
        const MatrixXd own = loadings[panels[i].pair](Eigen::indexing::all, panels[i].features);
        MatrixXd moments(own.rows(), own.cols());
        MatrixXd total = MatrixXd::Zero(own.rows(), own.cols());
        MatrixXd fitted = total;
        std::vector<double> squares;
        for (const Panels::Segment& segment : panels[i].segments) {
          const MatrixXd signal = gather(design, segment, signals);
          squares.push_back(segment.residual_moments(signal, own, moments, context));
          total += moments;
          cpu::add_product(1, cpu::inner_products(signal, signal), own, fitted);
        }
        return Part{squares, (total - ridges[panels[i].pair] * own).squaredNorm(),
                    (total + fitted).squaredNorm()};
      },
      [&](Index i, const Part& part) {
        for (std::size_t s = 0; s < part.misfits.size(); ++s)
          misfits[design.panels.patterns[panels[i].segments[s].pattern].stream] += part.misfits[s];
        gradient += part.gradient;
        right += part.right;
      });
  return {misfits, std::sqrt(gradient / std::max(right, 1e-30))};
}

}  // namespace assay::msrm::regularized
