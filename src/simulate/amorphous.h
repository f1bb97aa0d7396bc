#pragma once

#include <random>
#include <string_view>

#include "simulate/specimen.h"

namespace assay::simulate {

bool is_amorphous(std::string_view specimen);

// Glass, glass with holes, or particles in ice, over a circle of `radius` angstroms. Depths are
// from the top. The options must be complete.
Specimen pour_amorphous(const Options& options, double radius, std::mt19937_64& random);

}  // namespace assay::simulate
