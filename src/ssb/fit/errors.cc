#include "ssb/fit/errors.h"

#include <algorithm>
#include <cmath>

#include "core/numbers.h"
#include "ssb/fit/refine.h"

namespace assay::ssb {
namespace {

std::map<std::string, double> name_errors(const Refiner::Covariance& covariance, const Model& model,
                                          int order, const Constraints& constraints) {
  const Values values = values_of(model);
  std::map<std::string, double> errors;
  for (const Parameter& row : parameters()) {
    if (constraints.holds(row, Scope::of(model, order))) continue;
    const auto add = [&](int part, double error) {
      if (!constraints.is_given(row.index + part)) errors.emplace(row.names.at(part), error);
    };
    if (row.symmetry == 0) {
      add(0, row.to_optics(std::sqrt(covariance(row.index, row.index)), constraints.units()));
      continue;
    }
    const Vector2 pair = pair_of(row, values);
    const auto along = [&](double x, double y) {
      const Vector2 direction = Vector2(x, y).normalized();
      return std::sqrt(std::abs(
          direction.dot(covariance.block<2, 2>(row.index, row.index).lazyProduct(direction))));
    };
    add(0, row.to_optics(along(pair[0], pair[1]), constraints.units()));
    add(1, std::min(kPi, along(-pair[1], pair[0]) / pair.norm()) / row.symmetry / kDegree);
  }
  return errors;
}

}  // namespace

std::map<std::string, double> measure_errors(const Backend& backend, const Constraints& constraints,
                                             const Attempt& attempt, const Settled& settled) {
  const auto covariance = Refiner(backend, attempt.samples, constraints)
                              .covariance(settled.model, settled.fitted_order, attempt.noise_floor);
  if (!covariance) return {};
  return name_errors(*covariance, settled.model, settled.fitted_order, constraints);
}

}  // namespace assay::ssb
