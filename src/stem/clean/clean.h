#pragma once

#include <optional>
#include <string>
#include <vector>

#include "assay/core/frames.h"
#include "assay/stem/scan.h"
#include "core/context.h"
#include "stem/clean/findings.h"
#include "stem/clean/response.h"
#include "stem/store/pixel_store.h"

namespace assay::stem {

struct DiskPixel {
  Index row;
  Index column;
  double mean;  // over the good frames, with descan removed
};

// What the backends start from. The scan image of a disk pixel p is, at position R, the store's
// bilinear value at p + descan.at(R); at a bad frame it is the pixel's mean.
struct CleanScan : Findings {
  PixelStore store;
  Image<Index> slots;
  std::vector<DiskPixel> pixels;  // the good pixels within the disk, in row-major order
  double level = 0;               // the mean of their means, less the dark offset
  Image<double> dark_field;       // each frame's intensity outside the stored region
  Image<double> bright_field;     // and within it
  // Of the rows and of the columns; empty if there is none.
  std::array<std::vector<float>, 2> taper;
  std::optional<Clipping> clipping;
  std::optional<Shape> likelier_shape;
  int extra_reads = 0;
  bool looks_swapped = false;  // as for SwappedAxesError, though some disk was found or given
  MemoryLedger::Reservation reserved;

  // What multiplies an image's difference from its mean.
  [[nodiscard]] double taper_at(Index row, Index column) const {
    return taper[0].empty() ? 1 : taper[0][row] * taper[1][column];
  }

  // The slot to read for a detector pixel, or for the nearest one that the detector has. Where
  // there is nothing good to read, that of `stand_in`.
  [[nodiscard]] Index slot(Index row, Index column, const DiskPixel& stand_in) const {
    const Index found = slots(std::clamp<Index>(row, 0, slots.shape.rows - 1),
                              std::clamp<Index>(column, 0, slots.shape.columns - 1));
    return found >= 0 ? found : slots(stand_in.row, stand_in.column);
  }

  // Adds the slots that the image of pixels[i] is made from.
  void list_slots(Index i, std::vector<Index>& list) const;

  // Runs body(i) for each of `pixels`, in any order, while its slots are held.
  void for_each_pixel(Context& context, const std::function<void(Index)>& body) const;
};

struct CleanOptions {
  Shape scan;
  std::optional<Vector2> center;
  std::optional<double> radius;
  bool repair = true;
  Index taper = 0;
  bool lasting = false;  // whether the frames and the context outlive the scan, to be read again
  // The step between rows over that between columns. With it, the scan's shape is checked.
  std::optional<double> aspect = {};
};

// The disk shows across the scan, as it does when the detector's axes come first.
struct SwappedAxesError : NoDiskError {
  explicit SwappedAxesError(const NoDiskError& cause) : NoDiskError(cause) {}
};

// Throws NoDiskError unless it finds a disk or is given both its centre and its radius.
CleanScan read_and_clean(Context& context, const Frames& frames, const CleanOptions& options);

}  // namespace assay::stem
