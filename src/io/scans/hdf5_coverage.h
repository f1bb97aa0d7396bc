#pragma once

#include <span>
#include <vector>

#include "assay/core/frames.h"

namespace assay::io {

// Finds the parts of a scan that its file never stored, from the boxes that it did.
class Coverage {
 public:
  explicit Coverage(const FramesInfo& info);

  // Along each of the scan's one or two axes, and then the detector's. The box may reach past them.
  void add(std::span<const Index> first, std::span<const Index> end);

  // A frame is lost if it has less stored than the best, and a pixel flagged if no frame has it.
  void report(FramesInfo& info) const;

 private:
  Image<Index> pixels_in_frame_;
  Image<std::uint8_t> pixel_is_stored_;
  std::vector<Index> last_part_;  // of the detector
};

}  // namespace assay::io
