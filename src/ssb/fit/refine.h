#pragma once

#include <memory>

#include "ssb/backend.h"
#include "ssb/fit/free_numbers.h"

namespace assay::ssb {

struct Solution {
  Model model;
  double agreement = 0;
};

// Climbs the agreement of one set of samples, by quasi-Newton steps on its exact gradient.
class Refiner {
 public:
  Refiner(const Backend& backend, Samples samples, const Constraints& constraints);

  // The share of the agreement that may be left ungained; about the square of the phase error.
  static constexpr double kRough = 1e-4;
  static constexpr double kFine = 1e-6;

  // Terms above `order` are zero unless they were given.
  [[nodiscard]] Solution refine(const Model& start, int order, double tolerance = kRough) const;

  // From a first-order fit. It adds the orders in two steps, since from afar the highest can pull
  // the rest astray.
  [[nodiscard]] Solution climb(const Solution& first_order, int order) const;

  // The covariance of a fitted model that the noise gives, unless the model is at no clear peak.
  using Covariance = Eigen::Matrix<double, kParameters, kParameters>;
  [[nodiscard]] std::optional<Covariance> covariance(const Model& model, int order,
                                                     double noise_floor) const;

  [[nodiscard]] const SampleKernels& kernels() const { return *kernels_; }

 private:
  // Steps of the free parameters, each of which loses about half of the agreement.
  [[nodiscard]] Eigen::MatrixXd whitening_at(const FreeNumbers::Point& point,
                                             const Agreement& agreement) const;

  Samples samples_;
  const Constraints& constraints_;
  std::unique_ptr<SampleKernels> kernels_;
};

}  // namespace assay::ssb
