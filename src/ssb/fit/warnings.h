#pragma once

#include <string>
#include <vector>

#include "ssb/fit/errors.h"
#include "ssb/fit/settle.h"

namespace assay::ssb {

// What a score casts doubt on.
std::vector<std::string> word_score(const Constraints& constraints, const Score& score);

// Nothing, unless the product of step and semiangle is well off.
std::vector<std::string> word_scale(const Fit& fit, const Uncertainty& uncertainty,
                                    const Calibration& calibration);

// `rivals` are on their likelier branches.
std::string word_rivals(const std::vector<Optics>& rivals);
std::string word_open_branch(std::string_view doubt);

// Whether a warning is one of those two.
bool is_about_rivals(std::string_view warning);

// A crystal whose frames are cut into rows of the wrong length still fits in part, as a sheared
// one.
std::vector<std::string> word_shape(const Fit& fit, Shape scan, bool shape_was_typed);

}  // namespace assay::ssb
