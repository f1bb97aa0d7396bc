#pragma once

#include <Eigen/Core>

#include "simulate/microscope.h"

namespace assay::simulate {

// A beam with a source size or a focal spread is a mixture of probes whose intensities add. Each
// column weighs the rays at `angles` to make one of them. A coherent beam has one column of ones.
Eigen::MatrixXf coherent_modes(const Microscope& microscope, const Eigen::Matrix2Xd& angles);

}  // namespace assay::simulate
