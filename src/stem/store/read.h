#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "assay/core/frames.h"
#include "core/context.h"
#include "stem/clean/disk.h"
#include "stem/store/pixel_store.h"

namespace assay::stem {

// The scan positions that one pass reads: all of them, or an even grid.
struct ReadGrid {
  Shape shape;
  Index first_frame;
  Index row_step;  // in frames
  Index column_step;

  static ReadGrid whole(Shape scan) { return {scan, 0, scan.columns, 1}; }
  static ReadGrid at_most(Shape scan, Index frames);

  [[nodiscard]] Index frame(Index position) const {
    return first_frame + position / shape.columns * row_step +
           position % shape.columns * column_step;
  }
};

// What one pass reads and keeps.
struct ReadPlan {
  ReadGrid grid;
  Circle region;               // the pixels to store
  std::vector<Index> dropped;  // pixels that are known to be bad, which read as zero
  float ceiling = INFINITY;    // larger values are spikes
  Index bytes_per_value = 4;   // as far as is known, for reckoning the buffers
  bool lasting = false;        // whether the store may read the frames again
  double largest_valid = INFINITY;
  // What a pixel reads as in place of a spike or an invalid value. Without them it is zero.
  std::vector<float> stand_ins = {};

  // The largest value that is taken as it is.
  [[nodiscard]] float limit() const;
};

// Of some frames, on the whole detector.
struct FrameSums {
  Image<double> sum;   // of the values that are taken as they are
  Image<double> gaps;  // how many of each pixel's are not
};

struct RawScan : FrameSums {
  PixelStore store;
  MemoryLedger::Reservation reserved;  // for the source, and for all of this but the store
  Image<Index> slots;                  // each detector pixel's place in the store, or -1
  std::vector<double> frame_totals;    // on the whole detector, with stand-ins
  // The positions of frames that were never recorded, or are invalid throughout. They read as zero,
  // and count in no sum.
  std::vector<Index> lost;
  Index spikes = 0;
  Index invalid = 0;

  [[nodiscard]] Index recorded_frames() const { return store.scan.size() - std::ssize(lost); }
};

RawScan read_scan(Context& context, const Frames& frames, const ReadPlan& plan);

// Of the frames at `positions`, none of which is lost, as `read_scan` would see them.
FrameSums sum_frames(Context& context, const Frames& frames, const ReadPlan& plan,
                     std::span<const Index> positions);

}  // namespace assay::stem
