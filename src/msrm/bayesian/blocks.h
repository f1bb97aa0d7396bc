#pragma once

#include <algorithm>
#include <string_view>

#include "assay/msrm/bayesian.h"

namespace assay::msrm::bayesian {

inline bool samples(const SamplerConfig& config, std::string_view block) {
  return config.blocks.empty() || std::ranges::count(config.blocks, block) > 0;
}

inline std::string_view block_of(const Layout::Timing& timing) {
  return timing.modality ? "filter" : "gp";
}

}  // namespace assay::msrm::bayesian
