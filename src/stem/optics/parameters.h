#pragma once

#include <bitset>
#include <functional>
#include <limits>
#include <span>
#include <string_view>

#include "stem/optics/model.h"

// The table of all that a fit can move. Conversion of units, given values, refinement, errors and
// the broad search read it, and name no parameter themselves. A new term of the model is a member
// of Model and of Optics, a place in Gradient, and a row.
namespace assay::stem {

enum class Unit { plain, degrees, mrad, nm };  // a plain number is the same in the model

// The rows of a group are fitted together, or else are all held at zero.
// The rotation goes with the first order.
enum class Group { first, second, third, fourth, fifth, depth, spread, rim, scale, shear };

constexpr Group group_of_order(int order) { return static_cast<Group>(order - 1); }

// Where a global search looks.
struct Bounds {
  Unit unit = Unit::plain;
  double reach = 0;  // each way from its start; at 0 it leaves the parameter alone
  double lowest = -std::numeric_limits<double>::infinity();
  double resolution = 0;  // trials this far apart are distinct; at 0 their wavefronts decide
};

// One number or, with a symmetry above 0, two. Those are a magnitude and an azimuth in Optics, and
// the two parts of a vector in Model.
struct Parameter {
  std::array<std::string_view, 2> names;
  Unit unit;  // of the first, in Optics
  int index;  // of the first, in Values
  Group group = Group::first;
  int order = 1;  // a length in nm scales like this aberration
  int symmetry = 0;
  bool signless = false;  // the model is the same with its negative
  bool squared = false;   // the model holds its square, by which the slope is not zero at zero
  Bounds bounds = {};
  std::function<double*(Model&)> in_model;
  std::function<double*(Optics&)> in_optics = {};  // a row with no name has none

  [[nodiscard]] int size() const { return symmetry > 0 ? 2 : 1; }

  // Between `unit` and the model's own.
  [[nodiscard]] double to_model(double value, const Units& units) const;
  [[nodiscard]] double to_optics(double value, const Units& units) const;

  // In the model's units.
  [[nodiscard]] double bound(double Bounds::*which, const Units& units) const;
};

// In the order of their indices.
std::span<const Parameter> parameters();

const Parameter& parameter_named(std::string_view name);

// Every row's numbers, in the order of a Gradient.
using Values = Eigen::Vector<double, kParameters>;
Values values_of(Model model);
Values values_of(Optics optics);
Model with_values(Model model, const Values& values);
Optics with_values(Optics optics, const Values& values);

// A row's numbers as a vector, whose second part is zero if it has only one.
inline Vector2 pair_of(const Parameter& row, const Values& values) {
  return {values[row.index], row.symmetry > 0 ? values[row.index + 1] : 0};
}

// The rows that a fit takes in. It holds the rest.
class Scope {
 public:
  // The aberrations through `order`, and the depth unless `start` is thin.
  static Scope of(const Model& start, int order);
  static Scope everything() { return Scope(~Bits()); }

  [[nodiscard]] bool has(Group group) const { return groups_[static_cast<std::size_t>(group)]; }
  [[nodiscard]] Scope with(Group group, bool wanted = true) const {
    return Scope(Bits(groups_).set(static_cast<std::size_t>(group), wanted));
  }
  [[nodiscard]] Scope without(Group group) const { return with(group, false); }

  bool operator==(const Scope&) const = default;

 private:
  using Bits = std::bitset<static_cast<std::size_t>(Group::shear) + 1>;
  explicit Scope(Bits groups) : groups_(groups) {}

  Bits groups_;
};

}  // namespace assay::stem
