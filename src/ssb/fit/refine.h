#pragma once

#include <memory>
#include <optional>

#include "ssb/fit/curvature.h"
#include "ssb/fit/free_numbers.h"

namespace assay::ssb {

struct Solution {
  Model model;
  double agreement = 0;
};

// What is known of a model's rim beforehand: it lies from none to a sixth of a pixel out.
struct RimPrior {
  RimPrior() = default;
  RimPrior(const Aperture& aperture, double noise);

  double usual = 0;
  double stiffness = 0;  // it takes half of this from the agreement, times the square of the gap
};

// Climbs the agreement of one set of samples, by quasi-Newton steps on its exact gradient.
class Refiner {
 public:
  // With the search's kernels or, given an absorption, with those of the whole model.
  Refiner(const Backend& backend, Samples samples, const Constraints& constraints,
          std::optional<Absorption> absorption = {});

  // The share of the agreement that may be left ungained; about the square of the phase error.
  static constexpr double kRough = 1e-4;

  // Terms above `order` are zero unless they were given.
  [[nodiscard]] Solution refine(const Model& start, int order) const {
    return refine(start, {Scope::of(start, order)});
  }

  struct Plan {
    Scope scope;
    double tolerance = kRough;
    const Curvature* curvature = nullptr;  // if it is known
    RimPrior rim = {};
  };
  [[nodiscard]] Solution refine(const Model& start, const Plan& plan) const;

  // From a first-order fit. It adds the orders in two steps, since from afar the highest can pull
  // the rest astray.
  [[nodiscard]] Solution climb(const Solution& first_order, int order) const;

  [[nodiscard]] const AgreementKernel& kernels() const { return *kernels_; }
  [[nodiscard]] const Samples& samples() const { return samples_; }

 private:
  Samples samples_;
  const Constraints& constraints_;
  std::unique_ptr<AgreementKernel> kernels_;
};

}  // namespace assay::ssb
