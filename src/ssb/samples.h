#pragma once

#include <Eigen/Core>

#include <memory>
#include <vector>

#include "ssb/geometry.h"

namespace assay::ssb {

// G over the pixels at one frequency.
struct Sample {
  Vector2 frequency;
  std::shared_ptr<const Eigen::VectorXcd> values;
  double power = 0;  // less what flicker and descan would explain
};

struct Samples {
  Pixels pixels;
  std::vector<Sample> list;
};

// The largest |q| among the samples.
double reach_of(const Samples& samples);

// Every other sample, from `first`.
Samples alternate(const Samples& samples, std::size_t first);

// The samples on the pixels clear of the rim, less their mean.
Samples interior(const Samples& samples);

}  // namespace assay::ssb
