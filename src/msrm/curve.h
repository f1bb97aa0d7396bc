#pragma once

#include <vector>

#include "assay/msrm/response.h"
#include "msrm/jet.h"

namespace assay::msrm {

inline constexpr double kGaussianWidths = 6;
inline constexpr double kBatemanSeconds = 90;

// A kernel as a function of x, the time since its lag, with derivatives by its parameters. The
// kernel must outlive it.
class Curve {
 public:
  explicit Curve(const Kernel& kernel);

  [[nodiscard]] const Jet& parameter(Index i) const { return parameters_[i]; }
  [[nodiscard]] Jet lag() const { return parameters_.empty() ? Jet() : parameters_.back(); }
  [[nodiscard]] const Jet& first() const { return first_; }
  [[nodiscard]] const Jet& last() const { return last_; }

  // Before scaling to unit energy. `x` must lie between `first` and `last`.
  [[nodiscard]] Jet raw(const Jet& x) const;
  [[nodiscard]] Jet root_energy() const;

 private:
  struct GammaTerm {
    Jet shape;
    Jet rate;
    Jet weight;
    Jet log_normaliser;
  };

  void add_gamma(Index first_parameter, const Jet& weight);

  const Kernel& kernel_;
  std::vector<Jet> parameters_;
  std::vector<GammaTerm> gammas_;
  Jet first_;
  Jet last_;
};

}  // namespace assay::msrm
