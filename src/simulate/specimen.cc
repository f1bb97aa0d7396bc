#include "simulate/specimen.h"

#include <Eigen/Geometry>

#include <algorithm>
#include <cmath>
#include <random>

#include "core/draws.h"
#include "core/memory.h"
#include "core/numbers.h"
#include "core/reject.h"
#include "simulate/amorphous.h"

namespace assay::simulate {
namespace {

using Eigen::Vector3d;

constexpr Element kSilicon{"Si", 14};
constexpr Element kSulfur{"S", 16};
constexpr Element kTitanium{"Ti", 22};
constexpr Element kStrontium{"Sr", 38};
constexpr Element kMolybdenum{"Mo", 42};
constexpr Element kGold{"Au", 79};

constexpr double kAtomsPerCubicAngstrom = 0.1;  // no specimen here is much denser

struct Crystal {
  Vector3d cell;  // orthogonal, with the beam along its last axis
  std::vector<std::pair<Element, Vector3d>> sites;
};

// Adds each site again in the middle of the cell's face, which makes a hexagonal net.
Crystal hexagonal(double a, double c, const std::vector<std::pair<Element, Vector3d>>& sites) {
  Crystal crystal{{a, std::sqrt(3.0) * a, c}, sites};
  for (const auto& [element, site] : sites)
    crystal.sites.emplace_back(element, site + Vector3d(0.5, 0.5, 0));
  return crystal;
}

Crystal find_crystal(std::string_view name) {
  if (name == "graphene") {
    return hexagonal(2.46, 3.35, {{kCarbon, {0, 0, 0}}, {kCarbon, {0, 1. / 3, 0}}});
  }
  if (name == "mos2") {
    return hexagonal(
        3.16, 6.15,
        {{kMolybdenum, {0, 0, 0.257}}, {kSulfur, {0, 1. / 3, 0}}, {kSulfur, {0, 1. / 3, 0.514}}});
  }
  if (name == "srtio3") {
    return {{3.905, 3.905, 3.905},
            {{kStrontium, {0, 0, 0}},
             {kOxygen, {0.5, 0.5, 0}},
             {kTitanium, {0.5, 0.5, 0.5}},
             {kOxygen, {0.5, 0, 0.5}},
             {kOxygen, {0, 0.5, 0.5}}}};
  }
  if (name == "silicon" || name == "doped") {  // along [110]
    return {{3.840, 5.431, 3.840},
            {{kSilicon, {0, 0, 0}},
             {kSilicon, {0, 0.25, 0.5}},
             {kSilicon, {0.5, 0.5, 0.5}},
             {kSilicon, {0.5, 0.75, 0}}}};
  }
  if (name == "gold") {  // along [110]
    return {{2.884, 4.078, 2.884}, {{kGold, {0, 0, 0}}, {kGold, {0.5, 0.5, 0.5}}}};
  }
  reject(
      "The specimen must be srtio3, mos2, graphene, silicon, doped, glass, holey, particles, gold "
      "or vacuum, not '{}'.",
      name);
}

Specimen grow_crystal(const Options& options, double radius, std::mt19937_64& random) {
  const Crystal crystal = find_crystal(options.specimen);
  const Index layers =
      std::max(1L, std::lround(10 * options.thickness_nm.value_or(0) / crystal.cell[2]));
  const Index reach = std::lround(radius / crystal.cell.head<2>().minCoeff()) + 3;
  const Eigen::Rotation2Dd turn(kDegree * options.specimen_rotation_deg);
  const Vector3d origin{draws::uniform(random), draws::uniform(random), 0};

  Specimen specimen{{}, static_cast<double>(layers) * crystal.cell[2]};
  for (Index layer = 0; layer < layers; ++layer) {
    for (Index i = -reach; i <= reach; ++i) {
      for (Index j = -reach; j <= reach; ++j) {
        const Vector3d corner = origin + Eigen::Vector3<Index>(i, j, layer).cast<double>();
        for (const auto& [element, site] : crystal.sites) {
          const Vector3d point = (corner + site).cwiseProduct(crystal.cell);
          if (point.head<2>().norm() > radius) continue;
          specimen.atoms.push_back({element, turn * point.head<2>(), point[2]});
        }
      }
    }
  }
  return specimen;
}

// A ball under the scan's middle, as thick as the crystal that it is cut from.
Specimen grow_particle(const Options& options, double radius, std::mt19937_64& random) {
  const double ball_radius = 5 * options.diameter_nm.value_or(0);
  Specimen specimen = grow_crystal(options, std::min(radius, ball_radius), random);
  if (specimen.atoms.empty()) return specimen;
  const double middle = std::ranges::max(specimen.atoms, {}, &Atom::depth).depth / 2;
  std::erase_if(specimen.atoms, [&](const Atom& atom) {
    return std::hypot(atom.position.norm(), atom.depth - middle) > ball_radius;
  });
  return specimen;
}

// Gold takes the places of two atoms, a quarter and three quarters of the way through.
Specimen grow_doped(const Options& options, double radius, std::mt19937_64& random) {
  constexpr double kFromMiddle = 3;  // along the scan's rows, so that they share no column
  Specimen specimen = grow_crystal(options, radius, random);
  const double bottom = std::ranges::max(specimen.atoms, {}, &Atom::depth).depth;
  for (const double side : {-1, 1}) {
    const auto distance = [&](const Atom& atom) {
      return std::hypot(atom.position[0], atom.position[1] - side * kFromMiddle,
                        atom.depth - bottom * (0.5 + side / 4));
    };
    std::ranges::min_element(specimen.atoms, {}, distance)->element = kGold;
  }
  return specimen;
}

}  // namespace

Options complete_specimen(Options options) {
  const bool in_ice = options.specimen == "particles";
  if (in_ice || options.specimen == "holey") {
    options.diameter_nm = options.diameter_nm.value_or(2);
    options.coverage = options.coverage.value_or(0.25);
    if (in_ice) options.thickness_nm = options.thickness_nm.value_or(3);
    require_range("diameter", *options.diameter_nm, 0.3, 200, "nm");
    require_range("coverage", *options.coverage, 0, 0.95);
    if (in_ice && *options.thickness_nm < *options.diameter_nm) {
      reject("Particles {:g} nm wide do not fit in {:g} nm of ice.", *options.diameter_nm,
             *options.thickness_nm);
    }
  } else if (options.specimen == "gold") {
    if (options.thickness_nm || options.coverage)
      reject("The gold particle takes a diameter, but no thickness or coverage.");
    options.thickness_nm = options.diameter_nm = options.diameter_nm.value_or(2);
    require_range("diameter", *options.diameter_nm, 0.3, 200, "nm");
  } else if (options.diameter_nm || options.coverage) {
    reject(
        "A diameter and a coverage need the specimen holey or particles, not '{}'. Gold takes a "
        "diameter too.",
        options.specimen);
  }
  require_range("thickness", options.thickness_nm.value_or(1), 0.1, 200, "nm");
  require_range("absorption", options.absorption, 0, 1);
  require_range("specimen's rotation", options.specimen_rotation_deg, -720, 720, "degrees");
  for (const double tilt : options.tilt_mrad) require_range("tilt", tilt, -100, 100, "mrad");
  return options;
}

Specimen build_specimen(const Options& options, double radius, Index memory_limit) {
  const double thickness_nm = options.thickness_nm.value_or(1);
  if (options.specimen == "vacuum") return {};

  const Eigen::Vector2d shear = Eigen::Vector2d(options.tilt_mrad.data()) / 1000;
  radius += 5 * thickness_nm * shear.norm();
  const double atoms = kAtomsPerCubicAngstrom * kPi * square(radius) * (10 * thickness_nm + 3);
  require_memory("the specimen", 4 * sizeof(Atom) * atoms, memory_limit);

  std::mt19937_64 random(options.seed);
  const auto grow = options.specimen == "gold"    ? grow_particle
                    : options.specimen == "doped" ? grow_doped
                                                  : grow_crystal;
  Specimen specimen =
      (is_amorphous(options.specimen) ? pour_amorphous : grow)(options, radius, random);
  if (specimen.atoms.empty()) return specimen;
  const auto [top, bottom] = std::ranges::minmax(specimen.atoms, {}, &Atom::depth);
  for (Atom& atom : specimen.atoms) {
    atom.depth -= (top.depth + bottom.depth) / 2;
    atom.position += atom.depth * shear;
  }
  return specimen;
}

}  // namespace assay::simulate
