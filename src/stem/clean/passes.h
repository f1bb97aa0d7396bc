#pragma once

#include <optional>
#include <vector>

#include "stem/clean/clean.h"
#include "stem/clean/response.h"
#include "stem/store/read.h"

namespace assay::stem {

// One read of the frames, and what it showed.
struct Pass {
  RawScan raw;
  Image<double> mean;  // of the good frames; NaN at bad pixels
  FrameMoments moments;
  std::vector<Index> bad_frames;
  Descan descan;
  float spike_level = INFINITY;
  std::optional<Clipping> clipping;
  std::optional<Disk> disk;
  std::optional<Disk> illuminated;  // the disk, overruled by what was given
};

// A pass over the whole scan that has a disk, and has stored it wherever descan takes it. A
// sample of the frames shows what to keep, so that the scan is normally read once.
Pass read_enough(Context& context, const Frames& frames, const CleanOptions& options,
                 int& extra_reads);

// Whether the disk is in the frames' totals, across the scan, rather than in the mean pattern.
bool looks_swapped(const Pass& pass);

[[noreturn]] void report_no_disk(const Pass& pass);

}  // namespace assay::stem
