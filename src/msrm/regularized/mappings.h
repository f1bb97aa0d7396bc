#pragma once

#include "msrm/regularized/pilot.h"

// Between a model's mappings, which are of the original features, and the fitted loadings.
namespace assay::msrm::regularized {

// Adds those of the preparations that a model must keep, and says what they set aside.
std::vector<std::string> adopt(std::vector<Preparation> found, const Data& data, Model& model);

// One for each pair of `data` that was scored, or that has no feature left.
std::vector<Mapping> make_mappings(const Model& model, const Data& data, const Material& material,
                                   const Design& design, const Alternation& state);

// Factor by prepared feature.
MatrixXd fitted_loadings(const Model& model, const Mapping& mapping);

}  // namespace assay::msrm::regularized
