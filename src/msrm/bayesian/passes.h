#pragma once

#include <optional>
#include <vector>

#include "msrm/bayesian/design.h"
#include "msrm/bayesian/priors.h"

// The two passes over the data: to the path, and back from it.
namespace assay::msrm::bayesian {

// What a run's data says about the filtered path at its nodes.
struct Evidence {
  // Takes ones onesᵀ ⊗ strength off the precision.
  struct Baseline {
    const Stretch* stretch;
    MatrixXd strength;
  };

  MatrixXd precision;  // each node's square block, as a column
  MatrixXd pull;       // factor by node
  std::vector<Baseline> baselines = {};
};

// By run. With `only`, the other runs' is left empty.
std::vector<Evidence> gather_evidence(const Design& design, const VectorXd& x, Context& context,
                                      std::optional<Index> only = {});

// A stretch's posterior covariance: summed over its nodes, and that of its sum against `ones`.
struct Spread {
  MatrixXd summed;
  MatrixXd of_sum;
};

// The expected log likelihood given the path. It is quadratic in each feature's loadings and
// offset, which a panel holds as one column.
struct Regression {
  struct Panel {
    MatrixXd information;  // both are still to be divided by the noise
    MatrixXd score;
  };
  // A stretch's sum of squared errors, and the part of it along `ones`.
  struct Errors {
    double total = 0;
    double along = 0;
  };

  std::vector<Panel> panels;
  std::vector<Errors> errors;
};

// With the path known. `paths` goes by run.
Regression regress(const Design& design, const VectorXd& x, const Matrices& paths,
                   Context& context);

// Allows for the path being uncertain. `spreads` goes by stretch.
void add_spreads(const Design& design, const VectorXd& x, const std::vector<Spread>& spreads,
                 Regression& regression);

Cost noise_cost(const Stretch& stretch, Regression::Errors errors, double noise);

MatrixXd read_panel(const Layout& layout, const Panels::Panel& panel, const VectorXd& x);
void write_panel(const Layout& layout, const Panels::Panel& panel, const MatrixXd& columns,
                 VectorXd& x);

// The priors' precision on one such column.
VectorXd prior_precision(const Design& design);

}  // namespace assay::msrm::bayesian
