#pragma once

#include <map>

#include "ssb/fit/quadratic.h"
#include "ssb/fit/ranking.h"
#include "ssb/fit/refine.h"

// Which terms of the model the data need.
namespace assay::ssb {

// A fit of the whole model, with the terms in `scope`.
struct Estimate {
  Model model;
  Scope scope;
  Scope widest;  // the terms that were considered
  Agreement agreement = {};
  Gradient gradient = Gradient::Zero();  // these two take in what is known of the rim
  Curvature curvature = Curvature::Zero();
  double noise = 0;  // what a gain is judged against: noise, and signal that is left unexplained
  double symmetric_noise = 0;     // the same, for a term that has the symmetry of any crystal
  double remainder = 0;           // the unexplained signal, over the agreement
  double remainder_in_peaks = 0;  // the part of it in Bragg peaks, with what noise could hide
  double cost = 0;                // the gain that its terms must bring, in units of the noise

  [[nodiscard]] Quadratic quadratic(const Constraints& constraints) const {
    return {constraints, model, widest, gradient, curvature};
  }
};

// How far `a` is ahead of `b`, in units of the noise, once their terms are paid for.
double lead_of(const Estimate& a, const Estimate& b);

// Fits the samples that carry a signal, and keeps each group of terms only if it gains more than
// noise and the model's own error could.
class TermChooser {
 public:
  // `start` shows which samples those are, and whether they need a second factor.
  TermChooser(const PreparedScan& prepared, const Constraints& constraints, const Drawn& drawn,
              const Model& start);

  // It begins with the aberrations through `order` and the depth, if `start` has one. The depth
  // then stays, and orders through `top_order` come and go.
  [[nodiscard]] Estimate choose(const Model& start, int order, int top_order) const;

  // With exactly these terms, and no measure of the curvature.
  [[nodiscard]] Estimate fit(const Model& start, const Scope& scope) const;

  [[nodiscard]] const Samples& samples() const { return refiner_.samples(); }
  [[nodiscard]] Absorption absorption() const { return absorption_; }

 private:
  TermChooser(const PreparedScan& prepared, const Constraints& constraints, const Samples& useful,
              const Noise& noise, const Model& start);

  [[nodiscard]] Refiner::Plan plan(const Scope& scope, const Estimate& known) const;
  [[nodiscard]] Estimate assess(const Model& model, const Scope& scope) const;
  void add_curvature(const Scope& widest, Estimate& estimate) const;
  [[nodiscard]] double cost_of(const Scope& scope, const Estimate& estimate) const;
  [[nodiscard]] Scope best_scope(const Estimate& estimate, bool may_add) const;

  const Backend& backend_;
  const Constraints& constraints_;
  Noise noise_;
  double field_;  // its side, in periods of the aperture's radius
  Absorption absorption_;
  Refiner refiner_;
  std::map<Group, Index> numbers_;  // that are free in each group
};

// The slope of the samples' log amplitude against their phase, negated, and its standard error.
struct Contrast {
  double value = 0;
  double error = 0;

  [[nodiscard]] bool is_needed() const;
};
Contrast measure_contrast(const Agreement& agreement, double noise);

}  // namespace assay::ssb
