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

struct Atom {
  Element element;
  Eigen::Vector2d position;  // in the scan's axes, from the scan's middle
  double depth;              // along the beam, from the specimen's middle
};

struct Specimen {
  std::vector<Atom> atoms;
  double thickness = 0;
};

// Fills a circle of `radius` angstroms around the scan's middle.
Specimen build_specimen(const Options& options, double radius, Index memory_limit);

}  // namespace assay::simulate
