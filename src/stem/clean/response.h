#pragma once

#include <optional>
#include <span>

#include "stem/clean/disk.h"

// Where a detector's values are not in proportion to the electrons.
namespace assay::stem {

// What is added to every value: the level around the disk, if that is flat and large enough to
// matter. Otherwise it is zero. `mean` has no gaps.
double find_dark_offset(const Image<double>& mean, const Disk& disk);

struct Clipping {
  double level;
  double share;  // of the values that reach it, which is the share of the contrast that is lost
};

// From some of the disk's values, if more of them are the largest than counting would give.
std::optional<Clipping> find_clipping(std::span<const double> values);

}  // namespace assay::stem
