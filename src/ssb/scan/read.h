#pragma once

#include <span>
#include <vector>

#include "assay/core/frames.h"
#include "core/context.h"
#include "ssb/scan/disk.h"
#include "ssb/scan/pixel_store.h"

namespace assay::ssb {

// The scan positions that one pass reads: all of them, or an even grid.
struct Sampling {
  Shape shape;
  Index first_frame;
  Index row_step;  // in frames
  Index column_step;

  static Sampling whole(Shape scan) { return {scan, 0, scan.columns, 1}; }
  static Sampling survey(Shape scan, Shape detector);

  [[nodiscard]] Index frame(Index position) const {
    return first_frame + position / shape.columns * row_step +
           position % shape.columns * column_step;
  }
};

struct RawScan {
  PixelStore store;
  Image<Index> slots;                // each detector pixel's place in the store, or -1
  Image<double> sum;                 // over all frames, on the whole detector
  std::vector<double> frame_totals;  // on the whole detector
  Index not_finite = 0;
  Index bytes = 0;  // of the store
};

// One pass over the frames that keeps the pixels within `region`. It is refused at once if the
// store would not fit at `bytes_per_value`.
RawScan read_scan(Context& context, const Frames& frames, const Sampling& sampling,
                  const Circle& region, Index bytes_per_value);

// The sum of the frames at `positions`.
Image<double> sum_frames(Context& context, const Frames& frames, const Sampling& sampling,
                         std::span<const Index> positions);

}  // namespace assay::ssb
