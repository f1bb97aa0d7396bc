#pragma once

#include "ssb/backend.h"

namespace assay::ssb {

// A scan too coarse for its probe folds high frequencies onto low ones. Once the optics are roughly
// known, this moves each sample to the alias that explains it far better, if there is one. Returns
// whether any moved.
bool unfold_aliases(const Backend& backend, const Geometry& geometry, const Model& model,
                    double noise_floor, Samples& samples);

}  // namespace assay::ssb
