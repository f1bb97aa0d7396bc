#include "stem/optics/parameters.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "core/numbers.h"

namespace assay::stem {
namespace {

Parameter aberration_row(const Term& term) {
  const int index = term.index;
  const Bounds first_order{Unit::nm, term.symmetry == 0 ? 30.0 : 20.0};
  return {.names = {Aberrations::kNames[index],
                    term.symmetry > 0 ? Aberrations::kNames[index + 1] : ""},
          .unit = Unit::nm,
          .index = index,
          .group = group_of_order(term.order),
          .order = term.order,
          .symmetry = term.symmetry,
          .bounds = term.order == 1 ? first_order : Bounds{Unit::plain, 20},
          .in_model = [=](Model& model) { return &model.coefficients[index]; },
          .in_optics = [=](Optics& optics) { return &optics.aberrations.values[index]; }};
}

Parameter tilt_row(std::string_view name, int axis) {
  return {.names = {name},
          .unit = Unit::mrad,
          .index = kTilt + axis,
          .group = Group::depth,
          .bounds = {.unit = Unit::mrad, .reach = 25, .resolution = 0.5},
          .in_model = [=](Model& model) { return &model.tilt[axis]; },
          .in_optics = [=](Optics& optics) { return &optics.tilt_mrad[axis]; }};
}

Parameter shear_row(std::string_view name, int axis) {
  return {.names = {name},
          .unit = Unit::plain,
          .index = kShear + axis,
          .group = Group::shear,
          .in_model = [=](Model& model) { return &model.shear[axis]; },
          .in_optics = [=](Optics& optics) { return &optics.scan_shear[axis]; }};
}

void add_instrument_rows(std::vector<Parameter>& rows) {
  rows.push_back({.names = {"focal_spread_nm"},
                  .unit = Unit::nm,
                  .index = kSpread,
                  .group = Group::spread,
                  .squared = true,
                  .in_model = [](Model& model) { return &model.spread; },
                  .in_optics = [](Optics& optics) { return &optics.focal_spread_nm; }});
  rows.push_back({.names = {},
                  .unit = Unit::plain,
                  .index = kRim,
                  .group = Group::rim,
                  .in_model = [](Model& model) { return &model.rim; }});
  rows.push_back({.names = {"scale_excess"},
                  .unit = Unit::plain,
                  .index = kScale,
                  .group = Group::scale,
                  .in_model = [](Model& model) { return &model.scale; },
                  .in_optics = [](Optics& optics) { return &optics.scale_excess; }});
  rows.push_back(shear_row("scan_shear_row", 0));
  rows.push_back(shear_row("scan_shear_column", 1));
}

std::vector<Parameter> make_parameter_table() {
  std::vector<Parameter> rows;
  for (const Term& term : kTerms) rows.push_back(aberration_row(term));
  rows.push_back({.names = {"rotation_deg"},
                  .unit = Unit::degrees,
                  .index = kRotation,
                  .in_model = [](Model& model) { return &model.rotation; },
                  .in_optics = [](Optics& optics) { return &optics.rotation_deg; }});
  rows.push_back({.names = {"depth_spread_nm"},
                  .unit = Unit::nm,
                  .index = kDepth,
                  .group = Group::depth,
                  .signless = true,
                  .bounds = {.unit = Unit::nm, .reach = 29, .lowest = 2, .resolution = 1},
                  .in_model = [](Model& model) { return &model.depth; },
                  .in_optics = [](Optics& optics) { return &optics.depth_spread_nm; }});
  rows.push_back(tilt_row("tilt_row_mrad", 0));
  rows.push_back(tilt_row("tilt_column_mrad", 1));
  add_instrument_rows(rows);
  return rows;
}

// A value in the model's units is one in a public unit times `times`, over `over`.
struct UnitRatio {
  double times = 1;
  double over = 1;
};

UnitRatio ratio_of(Unit unit, int order, const Units& units) {
  if (unit == Unit::degrees) return {.times = kDegree};
  if (unit == Unit::mrad) return {.over = units.semiangle_mrad()};
  if (unit == Unit::nm) return {.times = units.radians_per_nm(order)};
  return {};
}

}  // namespace

double Parameter::to_model(double value, const Units& units) const {
  const auto [times, over] = ratio_of(unit, order, units);
  return squared ? square(value * times / over) : value * times / over;
}

double Parameter::to_optics(double value, const Units& units) const {
  const auto [times, over] = ratio_of(unit, order, units);
  return (squared ? std::sqrt(std::max(0.0, value)) : value) * over / times;
}

double Parameter::bound(double Bounds::*which, const Units& units) const {
  const auto [times, over] = ratio_of(bounds.unit, order, units);
  return bounds.*which * times / over;
}

std::span<const Parameter> parameters() {
  static const std::vector<Parameter> kTable = make_parameter_table();
  return kTable;
}

const Parameter& parameter_named(std::string_view name) {
  for (const Parameter& row : parameters()) {
    if (row.names[0] == name) return row;
  }
  throw std::logic_error("The table of parameters lacks a row that the code names.");
}

Values values_of(Model model) {
  Values values;
  for (const Parameter& row : parameters())
    std::copy_n(row.in_model(model), row.size(), &values[row.index]);
  return values;
}

Values values_of(Optics optics) {
  Values values = Values::Zero();
  for (const Parameter& row : parameters()) {
    if (row.in_optics) std::copy_n(row.in_optics(optics), row.size(), &values[row.index]);
  }
  return values;
}

Model with_values(Model model, const Values& values) {
  for (const Parameter& row : parameters())
    std::copy_n(&values[row.index], row.size(), row.in_model(model));
  return model;
}

Optics with_values(Optics optics, const Values& values) {
  for (const Parameter& row : parameters()) {
    if (row.in_optics) std::copy_n(&values[row.index], row.size(), row.in_optics(optics));
  }
  return optics;
}

Scope Scope::of(const Model& start, int order) {
  return Scope(Bits((1U << order) - 1)).with(Group::depth, start.depth != 0);
}

}  // namespace assay::stem
