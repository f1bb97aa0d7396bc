#pragma once

#include <vector>

#include "ssb/cpu/planes.h"
#include "ssb/cpu/sample_kernels.h"
#include "ssb/pixel_grid.h"

namespace assay::ssb::cpu {

// Samples on a canvas, in single precision. They are zero on the cells that are no pixels.
struct CanvasSamples {
  CanvasSamples(Context& context, const Samples& samples, Absorption absorption);

  Canvas canvas;
  Absorption absorption;
  Eigen::ArrayXf weights;
  std::vector<Eigen::ArrayXf> nuisances;
  std::vector<PackedSample> list;
};

// Values over `places`, on cells that are padded to whole vectors.
Eigen::ArrayXf spread_over(const Canvas& canvas, const Eigen::VectorXd& values);

// What all the samples share under one model.
struct InstrumentState {
  InstrumentState(const Canvas& canvas, const Model& model);

  const Model& model;
  TurnedPixels cells;
  Polynomial chi;
  Blur blur;
};

}  // namespace assay::ssb::cpu
