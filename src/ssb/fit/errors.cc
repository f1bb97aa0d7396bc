#include "ssb/fit/errors.h"

#include <algorithm>
#include <cmath>

#include "core/numbers.h"

namespace assay::ssb {

std::map<std::string, double> name_errors(const Refiner::Covariance& covariance, const Model& model,
                                          int order, const Constraints& constraints) {
  const Units& units = constraints.units();
  const auto deviation = [&](Index i) { return std::sqrt(covariance(i, i)); };
  std::map<std::string, double> errors;
  for (const Term& term : kTerms) {
    if (constraints.holds(term, order)) continue;
    const auto add = [&](Index i, double error) {
      const std::string name(Aberrations::kNames[i]);
      if (!constraints.options().aberrations.contains(name)) errors[name] = error;
    };
    if (term.symmetry == 0) {
      add(term.index, deviation(term.index) / units.radians_per_nm(term.order));
      continue;
    }
    const Vector2 pair = model.coefficients.segment<2>(term.index);
    const auto along = [&](double x, double y) {
      const Vector2 direction = Vector2(x, y).normalized();
      return std::sqrt(std::abs(
          direction.dot(covariance.block<2, 2>(term.index, term.index).lazyProduct(direction))));
    };
    add(term.index, along(pair[0], pair[1]) / units.radians_per_nm(term.order));
    add(term.index + 1,
        std::min(kPi, along(-pair[1], pair[0]) / pair.norm()) / term.symmetry / kDegree);
  }
  if (!constraints.options().rotation_deg) errors["rotation_deg"] = deviation(kRotation) / kDegree;
  if (model.depth != 0) {
    errors["depth_spread_nm"] = deviation(kDepth) / units.radians_per_nm(1);
    errors["tilt_row_mrad"] = deviation(kTilt) * units.semiangle_mrad();
    errors["tilt_column_mrad"] = deviation(kTilt + 1) * units.semiangle_mrad();
  }
  return errors;
}

}  // namespace assay::ssb
