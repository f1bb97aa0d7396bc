#include "ssb/fit/constraints.h"

#include <cmath>

#include "core/numbers.h"

namespace assay::ssb {

Constraints::Constraints(const SearchOptions& options, const Units& units, double measured_blur_px)
    : options_(options), units_(units) {
  for (const auto& [name, value] : options.aberrations)
    values_[Aberrations::index_of(name)] = value;
  values_[kRotation] = options.rotation_deg;
  values_[kSpread] = options.focal_spread_nm;

  given_ = units.to_model(overruled({{}, 0, options.transposed.value_or(false)}));
  given_.blur = square(options.detector_blur_px.value_or(measured_blur_px));
  Values known = values_of(given_);
  for (const Parameter& row : parameters()) {
    if (hold(row).freedom == Hold::Freedom::azimuth) known.segment<2>(row.index).setZero();
  }
  known_ = with_values(given_, known);
}

int Constraints::top_order() const {
  return options_.search == Search::standard || options_.search == Search::broad ? kHighestOrder
                                                                                 : 1;
}

Hold Constraints::hold(const Parameter& row, const Scope& scope) const {
  const std::optional<double>& magnitude = values_[row.index];
  const std::optional<double> azimuth = row.symmetry > 0 ? values_[row.index + 1] : 0.0;
  Hold::Freedom freedom = Hold::Freedom::none;
  if (magnitude) {
    if (!azimuth && *magnitude != 0) freedom = Hold::Freedom::azimuth;
  } else if (scope.has(row.group)) {
    freedom = azimuth ? Hold::Freedom::magnitude : Hold::Freedom::all;
  }
  const double angle = row.symmetry * kDegree * azimuth.value_or(0);
  return {freedom, {std::cos(angle), std::sin(angle)}, row.to_model(magnitude.value_or(0), units_)};
}

bool Constraints::allows_other_branch() const {
  return !options_.defocus_range_nm && allows_other_branch(known_);
}

bool Constraints::allows_other_branch(const Model& model) const {
  return !options_.rotation_deg && known_.other_branch().coefficients == known_.coefficients &&
         admits(-model.coefficients[0]);
}

bool allows_other_branch(const Fit& fit) {
  const Units units(200, 25);  // they cancel, so any will do
  return fit.options.search != Search::none &&
         Constraints(fit.options, units, 0).allows_other_branch(units.to_model(fit));
}

bool Constraints::admits(double defocus, double margin) const {
  if (!options_.defocus_range_nm) return true;
  const auto [low, high] = *options_.defocus_range_nm;
  const double scale = units_.radians_per_nm(1);
  return -defocus >= low * scale - margin && -defocus <= high * scale + margin;
}

Optics Constraints::report(const Model& model) const {
  const Optics optics = units_.to_optics(model);
  const Values fitted = values_of(model);
  Values values = values_of(optics);
  for (const Parameter& row : parameters()) {
    if (row.symmetry == 0) continue;
    const Vector2 pair = pair_of(row, fitted);
    const auto [freedom, direction, magnitude] = hold(row);
    if (freedom == Hold::Freedom::magnitude && pair.dot(direction) < 0) values[row.index] *= -1;
    if (freedom == Hold::Freedom::azimuth && magnitude < 0)
      values[row.index + 1] = std::atan2(-pair[1], -pair[0]) / row.symmetry / kDegree;
  }
  return overruled(with_values(optics, values));
}

Optics Constraints::overruled(const Optics& optics) const {
  Values values = values_of(optics);
  for (int i = 0; i < kParameters; ++i) values[i] = values_[i].value_or(values[i]);
  return with_values(optics, values);
}

}  // namespace assay::ssb
