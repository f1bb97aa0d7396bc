#pragma once

#include <optional>
#include <string>
#include <vector>

#include "assay/msrm/data.h"

namespace assay::msrm {

// What an option means when it is left out. With `multimodalsrm`, nothing below is done.
enum class Defaults { assay, multimodalsrm };

// Mixtures of a participant's features in which their own noise is about white.
struct Components {
  Matrix forward = {};     // feature by component; centred features times this are the components
  Matrix back = {};        // likewise; this times the components is the features
  Matrix covariance = {};  // of the components
  // By feature: the variance outside the components, and what a unit of their noise adds to it.
  std::vector<double> unexplained = {};
  std::vector<double> noise_shares = {};
  double noise = 1;  // the variance that the components were found to have of their own
};

// How one participant's modality becomes what a model is fitted to. Loadings and predictions are
// returned to the original features.
struct Preparation {
  std::string participant;
  std::string modality;
  std::vector<double> mean = {};
  std::vector<double> scale = {};
  std::vector<Index> constant = {};  // these two are set aside
  std::vector<Index> unobserved = {};
  std::optional<Components> components = {};  // without them, the other features are only scaled
};

}  // namespace assay::msrm
