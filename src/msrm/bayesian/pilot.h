#pragma once

#include <vector>

#include "core/long_tasks.h"
#include "msrm/bayesian/design.h"
#include "msrm/bayesian/settle.h"

namespace assay::msrm::bayesian {

// Short fits to prepared data, ahead of the search itself.
class Pilot {
 public:
  // It sets the settings' noise_timescales that were left out. They and the layout must outlive it,
  // and may change their bounds between calls.
  Pilot(Settings& settings, const Layout& layout, Data data, Domains domains, Context& context);

  // Moves to the best of the fits from these kernels, and returns where the others ended.
  std::vector<Optimum> choose_start(const std::vector<Kernels>& starts, const Execution& execution);

  // Moves to the timescales under which the best fit is most probable, and to that fit.
  void learn_noise(const Execution& execution);

  VectorXd x;

 private:
  // A timescale is searched for as the arcsine of the correlation of neighbouring samples, times
  // the root of their number. That has a curvature of about 1.
  struct Noise {
    std::string modality;
    double step_s;
    double unit;

    [[nodiscard]] double timescale(double coordinate) const;
  };

  [[nodiscard]] Design design_at(const VectorXd& coordinates, Context& context) const;
  void store_timescales(Settings& settings, const VectorXd& coordinates) const;

  Settings& settings_;
  const Layout& layout_;
  Data data_;
  Domains domains_;
  std::vector<Noise> noises_;
  VectorXd coordinates_;
  VectorXd redness_;  // of the design that `x` is for
};

}  // namespace assay::msrm::bayesian
