#pragma once

#include <Eigen/Core>

#include <string_view>
#include <vector>

#include "assay/simulate/simulate.h"

namespace assay::simulate {

struct Element {
  std::string_view symbol;
  int number;
};

inline constexpr Element kCarbon{"C", 6};
inline constexpr Element kOxygen{"O", 8};

struct Atom {
  Element element;
  Eigen::Vector2d position;  // in the scan's axes, from the scan's middle
  double depth;              // along the beam, from the specimen's middle
};

struct Specimen {
  std::vector<Atom> atoms;
  double thickness = 0;
};

// The options with the specimen's own defaults filled in. Refuses what is out of range.
Options complete_specimen(Options options);

// Fills a circle of `radius` angstroms around the scan's middle. The options must be complete.
Specimen build_specimen(const Options& options, double radius, Index memory_limit);

}  // namespace assay::simulate
