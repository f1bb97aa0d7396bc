#include "simulate/amorphous.h"

#include <algorithm>
#include <cmath>

#include "core/draws.h"
#include "core/numbers.h"

namespace assay::simulate {
namespace {

struct Material {
  Element element;
  double atoms_per_cubic_angstrom;
  double closest_approach;
};

// Hydrogen is left out, and carbon stands for all of a protein's other atoms.
constexpr Material kGlass{kCarbon, 0.1, 1.4};
constexpr Material kIce{kOxygen, 0.031, 2.4};
constexpr Material kProtein{kCarbon, 0.058, 1.4};

// Points within `radius` of the beam's axis, sorted into columns so that near ones are found fast.
class Neighbourhood {
 public:
  Neighbourhood(double radius, double reach)
      : radius_(radius),
        reach_(reach),
        columns_({std::lround(2 * radius / reach) + 4, std::lround(2 * radius / reach) + 4}) {}

  void add(const Eigen::Vector3d& point) {
    columns_(column_of(point[0]), column_of(point[1])).push_back(point);
  }

  // Whether any point is closer than the reach.
  [[nodiscard]] bool touches(const Eigen::Vector3d& point) const {
    for (Index neighbour = 0; neighbour < 9; ++neighbour) {
      for (const Eigen::Vector3d& other : columns_(column_of(point[0]) + neighbour / 3 - 1,
                                                   column_of(point[1]) + neighbour % 3 - 1)) {
        if ((other - point).norm() < reach_) return true;
      }
    }
    return false;
  }

 private:
  [[nodiscard]] Index column_of(double x) const {
    return 1 + static_cast<Index>((x + radius_) / reach_);
  }

  double radius_;
  double reach_;
  Image<std::vector<Eigen::Vector3d>> columns_;
};

// Atoms dropped at random, each kept unless it lands too close to an earlier one.
std::vector<Atom> pour(const Material& material, double radius, double thickness,
                       std::mt19937_64& random) {
  Neighbourhood earlier(radius, material.closest_approach);
  const auto across = [&] { return draws::uniform(random, -radius, radius); };
  const Index count =
      std::lround(material.atoms_per_cubic_angstrom * kPi * square(radius) * thickness);
  std::vector<Atom> atoms;
  while (std::ssize(atoms) < count) {
    const Eigen::Vector3d point{across(), across(), draws::uniform(random, 0.0, thickness)};
    if (point.head<2>().norm() > radius || earlier.touches(point)) continue;
    earlier.add(point);
    atoms.push_back({material.element, point.head<2>(), point[2]});
  }
  return atoms;
}

// Balls that may overlap, whose shadows take `coverage` of the area on average. Their centres lie
// between the depths `top` and `bottom`.
Neighbourhood scatter_balls(double ball_radius, double coverage, double radius, double top,
                            double bottom, std::mt19937_64& random) {
  const double outer = radius + ball_radius;
  Neighbourhood balls(outer, ball_radius);
  const auto across = [&] { return draws::uniform(random, -outer, outer); };
  const Index count = std::lround(-std::log1p(-coverage) * square(2 * outer / ball_radius) / kPi);
  for (Index i = 0; i < count; ++i) {
    balls.add(Eigen::Vector3d{across(), across(), std::lerp(top, bottom, draws::uniform(random))});
  }
  return balls;
}

}  // namespace

bool is_amorphous(std::string_view specimen) {
  return specimen == "glass" || specimen == "holey" || specimen == "particles";
}

Specimen pour_amorphous(const Options& options, double radius, std::mt19937_64& random) {
  const bool in_ice = options.specimen == "particles";
  const double thickness = 10 * options.thickness_nm.value_or(1);
  std::vector<Atom> atoms = pour(in_ice ? kIce : kGlass, radius, thickness, random);
  if (!options.diameter_nm || !options.coverage) return {std::move(atoms), thickness};

  // A hole goes right through, so it and the atoms are compared at one depth.
  const double ball_radius = 5 * *options.diameter_nm;
  const Neighbourhood balls =
      scatter_balls(ball_radius, *options.coverage, radius, in_ice ? ball_radius : 0,
                    in_ice ? thickness - ball_radius : 0, random);
  const auto inside = [&](const Atom& atom) {
    return balls.touches({atom.position[0], atom.position[1], in_ice ? atom.depth : 0});
  };
  std::erase_if(atoms, inside);
  if (in_ice) {
    std::ranges::copy_if(pour(kProtein, radius, thickness, random), std::back_inserter(atoms),
                         inside);
  }
  return {std::move(atoms), thickness};
}

}  // namespace assay::simulate
