#pragma once

#include <optional>
#include <span>

#include "stem/clean/faults.h"

namespace assay::stem {

// Another shape for the same frames, if they clearly make a scan in that one and not in their own.
// A pattern's centre of mass follows the gradient of an image, and frames out of place give it a
// curl. `aspect` is the step between rows over that between
// columns.
std::optional<Shape> find_likelier_shape(const FrameMoments& moments,
                                         std::span<const Index> bad_frames, double aspect);

}  // namespace assay::stem
