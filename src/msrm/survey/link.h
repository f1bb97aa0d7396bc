#pragma once

#include <vector>

#include "msrm/survey/course.h"

namespace assay::msrm {

// How two modalities' signals go together at each delay of the second, as the sum of their squared
// canonical correlations; and how well they do by chance, with pieces of time shifted at random.
class Link {
 public:
  Link(const Courses& early, const Courses& late, double reach_s, Index shifts);

  struct Peak {
    double delay;
    double prominence;  // over the median score
    bool at_edge;
  };
  // The highest first. There is none if the two hardly overlap.
  [[nodiscard]] std::vector<Peak> peaks() const;

  [[nodiscard]] double resolution_s() const { return 2 * step_; }
  [[nodiscard]] double best_score() const { return scores_.size() > 0 ? scores_.maxCoeff() : 0; }
  // The share of shifts that do as well at any delay as the data do within `tolerance` of this one.
  [[nodiscard]] double p_value(double delay, double tolerance) const;

 private:
  double step_ = 1;
  Index reach_ = 0;
  VectorXd scores_;
  VectorXd by_chance_;  // each shift's best score
};

// The longest delay that is looked for between these signals, unless more is asked for.
double usual_reach(const Signals& signals);

}  // namespace assay::msrm
