#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "msrm/bayesian/layout.h"
#include "msrm/bayesian/plan.h"
#include "msrm/panels.h"

namespace assay::msrm::bayesian {

// The nodes that one pattern of rows observes.
struct Stretch {
  Index pair;
  Index run;
  std::vector<Index> nodes;
  VectorXd ones;  // a constant, whitened as the rows are
  double baseline_variance;
  double squared_length = 0;  // of `ones`
  Index features = 0;

  // With a baseline the noise's precision is (I - shrinkage ones onesᵀ) / noise.
  [[nodiscard]] double shrinkage(double noise) const {
    return baseline_variance / (noise + baseline_variance * squared_length);
  }
};

// Data on its nodes: centred, with any correlated noise whitened. Pairs and features are numbered
// as in the layout.
struct Design {
  struct Run {
    std::string name;
    Interval domain;
    std::unique_ptr<Planner> planner = {};
    std::vector<Index> stretches = {};
  };

  Design(Settings given, Layout known, Data streams, const std::map<std::string, Interval>& domains,
         Context& context);

  // Refuses a feature that has no scored row.
  void require_observations() const;

  [[nodiscard]] Covariance covariance(const VectorXd& x) const;
  [[nodiscard]] Index run_of(const std::string& name) const;
  // Whether a row of this modality at this time is scored. Without one, whether it is in the run.
  [[nodiscard]] Flags scored(Index run, std::optional<Index> modality,
                             std::span<const double> times) const;

  Settings settings;
  Layout layout;
  Data data;
  Rule rule;
  std::vector<Run> runs;
  std::vector<Panels::Panel> panels;
  std::vector<Stretch> stretches;  // by pattern
  VectorXd means;
  VectorXd variances;
  std::vector<Index> counts;
  VectorXd pair_counts;
  std::vector<Interval> noise_bounds;  // by pair
  VectorXd redness;                    // by pair: the noise's variance over its least density
  double constant = 0;                 // the negative log likelihood's, whitening included

 private:
  [[nodiscard]] std::pair<Interval, double> edge_rule(Index run,
                                                      std::optional<Index> modality) const;
  std::vector<std::vector<Node>> place_rows(const Catalog& catalog,
                                            const std::vector<std::vector<Index>>& rows,
                                            const std::vector<Panels::Pattern>& patterns);
  void bound_noise(const Catalog& catalog);
  void standardize(Panels::Panel& panel, const std::vector<std::vector<Node>>& nodes);
};

}  // namespace assay::msrm::bayesian
