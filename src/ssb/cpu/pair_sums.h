#pragma once

#include "ssb/cpu/polynomial.h"
#include "ssb/cpu/sample_kernels.h"

namespace assay::ssb::cpu {

// The pixels in compact tiles of kMaxLanes, most of which lie wholly within or outside a sideband.
struct TiledPixels {
  TiledPixels(const Pixels& given, const Model& model);

  TurnedPixels pixels;
  // Each tile's bounding circle, and the sum of its squared amplitudes. They are padded with tiles
  // that lie far away.
  Eigen::ArrayXf x;
  Eigen::ArrayXf y;
  Eigen::ArrayXf radius;
  Eigen::ArrayXf power;
};

// The sums over the pixels of conj(T_a) T_b. The aperture must have its soft edge, and the model no
// rim. `listed` is scratch.
Eigen::Matrix2cd sum_pairs(const TiledPixels& tiles, const Model& model, const Polynomial& chi,
                           const Vector2& q, std::vector<std::int32_t>& listed);

}  // namespace assay::ssb::cpu
