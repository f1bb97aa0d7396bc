#pragma once

#include <optional>

#include "ssb/fit/terms.h"

namespace assay::ssb {

// As Model::defocus_slope.
struct DefocusPlane {
  Vector2 slope;
  Vector2 error;
  double variance;  // of the defocus coefficient over the field
};

// From the defocus of each half of the field, if those clearly differ.
std::optional<DefocusPlane> find_defocus_plane(const PreparedScan& prepared, const Samples& samples,
                                               Absorption absorption, const Estimate& estimate);

// The same model with that plane, whose variance it had taken for depth or for focal spread.
Model with_plane(Model model, const DefocusPlane& plane, bool spread_is_given);

}  // namespace assay::ssb
