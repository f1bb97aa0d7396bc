#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "assay/qualify/record.h"

namespace assay::qualify {

// The candidate's time over the baseline's, for each pair in which both have a positive one.
std::vector<double> ratios(std::span<const Pair> pairs, std::string_view stage);

// Nothing unless every pair gives a ratio and there are at least kMinPairs.
std::optional<Estimate> estimate(std::span<const Pair> pairs, std::string_view stage);

// The smallest effect that can be told from the baseline's disagreement with itself.
double calibrated_effect(double planned, const Estimate& calibration);

// Noise can hide a change, but never makes one count as none.
Verdict decide(const Estimate& estimate, double planned_effect, double calibrated_effect);

}  // namespace assay::qualify
