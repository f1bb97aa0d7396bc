#pragma once

#include <Eigen/Core>

#include <memory>
#include <optional>
#include <vector>

#include "ssb/geometry.h"

namespace assay::ssb {

// G over the pixels at one frequency.
struct Sample {
  Vector2 frequency;
  std::shared_ptr<const Eigen::VectorXcd> values;
  double power = 0;                    // less what flicker and descan would explain
  bool suspect = false;                // whether it lies where the faults of a scan gather
  std::optional<Vector2> offset = {};  // of a Bragg peak from its bin, in bins
  // The strongest few keep the 3 x 3 bins around theirs, as columns in row-major order.
  std::shared_ptr<const Eigen::MatrixXcd> around = {};
};

struct Samples {
  Pixels pixels;
  std::vector<Sample> list;
  // Orthonormal patterns over the pixels that say nothing of the optics. The values hold none.
  Eigen::MatrixXd nuisances = {};
  // The values have been multiplied by these, which make their noise even; otherwise a fit would
  // lean towards the noisiest pixels. They are near 1, and the search's kernels pay them no heed.
  Eigen::VectorXd weights = Eigen::VectorXd::Ones(std::ssize(pixels.positions));

  [[nodiscard]] Samples emptied() const { return {pixels, {}, nuisances, weights}; }
};

// The power of noise in one value of G.
struct Noise {
  double floor = 0;
  double smooth = 0;  // in a pattern that varies slowly; it is more where neighbours share noise
};

// The largest |q| among the samples.
double reach_of(const Samples& samples);

// Every other sample, from `first`.
Samples alternate(const Samples& samples, std::size_t first);

// At the true frequencies, by a model's scale and shear.
Samples strained(Samples samples, const Model& model);

// No more than the first `count`.
Samples leading(Samples samples, Index count);

// The samples on the pixels clear of the rim, less their mean.
Samples interior(const Samples& samples);

}  // namespace assay::ssb
