#pragma once

#include <vector>

#include "core/context.h"
#include "stem/clean/clean.h"

// Passes over the pixel store.
namespace assay::stem {

// `background` is for one pixel. Left in, it would pull every centre towards the middle.
FrameMoments measure_frames(Context& context, const PixelStore& store, const Image<Index>& slots,
                            double background);

// Produces the scan images that CleanScan describes, a row at a time.
class ScanImages {
 public:
  explicit ScanImages(const CleanScan& scan);

  // A stretch of a scan row over which descan stays between the same four detector pixels.
  struct Segment {
    Index begin;
    Index end;
    Index row_shift;
    Index column_shift;
    float row_fraction;  // at `begin`
    float column_fraction;
  };

  // Writes one scan row of `pixel`, less its mean and times `scale`.
  void load(const DiskPixel& pixel, Index row, float scale, float* out) const;

  // The mean over the good frames, whatever `pixel.mean` says.
  [[nodiscard]] double mean(const DiskPixel& pixel) const;

 private:
  const CleanScan& scan_;
  std::vector<std::vector<Segment>> segments_;   // by scan row; empty without descan
  std::vector<std::vector<Index>> bad_columns_;  // by scan row
};

}  // namespace assay::stem
