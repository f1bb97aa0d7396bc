#pragma once

#include "ssb/backend.h"
#include "stem/optics/parameters.h"

// The Hessian of -S, as it would be if the model were right and the samples had no noise.
namespace assay::ssb {

using Curvature = Eigen::Matrix<double, kParameters, kParameters>;

// From a few points of a few sidebands. The coefficients are so far from orthogonal that without it
// L-BFGS takes many times the steps.
Curvature estimate_curvature(const Samples& samples, const Model& model,
                             const Agreement& agreement);

// By differences of the gradient, on what the model makes of a few dozen of the samples. The rows
// outside `scope` are zero.
Curvature measure_curvature(const Backend& backend, const Samples& samples, Absorption absorption,
                            const Model& model, const Agreement& agreement, const Scope& scope);

// Steps, as columns, each of which loses about half of `total`, and no two of which interact.
Eigen::MatrixXd whitening_of(Eigen::MatrixXd curvature, double total);

}  // namespace assay::ssb
