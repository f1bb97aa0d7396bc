#pragma once

#include <memory>

#include "assay/core/frames.h"
#include "assay/stem/scan.h"

namespace assay::stem {

// The frames in the settings' region, binned, and with the pixels of their mask flagged. The
// settings have been checked.
std::shared_ptr<const Frames> select_frames(std::shared_ptr<const Frames> source,
                                            const Settings& settings);

// Adds squares of pixels, as `bin_frames` does.
Image<float> bin_image(const Image<float>& image, Index factor);

}  // namespace assay::stem
