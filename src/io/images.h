#pragma once

#include <optional>

#include "assay/core/image.h"
#include "core/atomic_file.h"

namespace assay::io {

struct PixelSize {
  double height_A;
  double width_A;
};

// 32-bit floats, with the pixel size in the form that ImageJ reads.
void write_tiff(const Image<float>& image, PixelSize pixel, AtomicFile& file);

// 8-bit grey, enlarged if small. Given a pixel size, the rows are stretched to match, and a strip
// below carries a scale bar.
void write_png(const Image<float>& image, std::optional<PixelSize> pixel, AtomicFile& file);

}  // namespace assay::io
