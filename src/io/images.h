#pragma once

#include <optional>

#include "assay/core/image.h"
#include "core/atomic_file.h"

namespace assay::io {

// 32-bit floats, with the pixel size in the form that ImageJ reads.
void write_tiff(const Image<float>& image, double pixel_size_A, AtomicFile& file);

// 8-bit grey, enlarged if small. Given a pixel size, a strip below carries a scale bar.
void write_png(const Image<float>& image, std::optional<double> pixel_size_A, AtomicFile& file);

}  // namespace assay::io
