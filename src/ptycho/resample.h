#pragma once

#include <Eigen/Core>

#include "core/context.h"

namespace assay::ptycho {

// Pixel p of the result is `image` at offset + matrix p, by Lanczos's kernel. Outside it is zero.
Image<float> resample(Context& context, const Image<float>& image, Shape shape,
                      const Eigen::Matrix2d& matrix, const Eigen::Vector2d& offset);

}  // namespace assay::ptycho
