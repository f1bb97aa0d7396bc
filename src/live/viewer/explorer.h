#pragma once

#include <memory>
#include <mutex>

#include "assay/core/execution.h"
#include "assay/core/frames.h"

namespace assay::live {

// A ring on the detector, in its pixels. It holds those whose centres lie from `inner` to `outer`.
struct Ring {
  double row;
  double column;
  double inner;
  double outer;
};

// Patterns and virtual images, from the frames as they are stored. Flagged pixels and invalid
// values count as zero. Any thread may call it.
class Explorer {
 public:
  // Throws InputError unless the scan's shape is known.
  Explorer(std::shared_ptr<const Frames> frames, std::optional<Shape> scan);

  [[nodiscard]] Shape scan() const { return scan_; }
  [[nodiscard]] const FramesInfo& info() const { return frames_->info(); }

  [[nodiscard]] Image<float> pattern(Index row, Index column) const;
  [[nodiscard]] Image<float> mean_of_a_sample() const;

  // The counts in the ring, or with `moments` two images one below the other: the centre of mass
  // along the detector's rows and its columns, from the ring's centre. A lost frame gives NaN.
  [[nodiscard]] Image<float> virtual_image(const Ring& ring, bool moments,
                                           const Execution& execution) const;
  // The same at once, from a binned copy of the scan that the first call makes.
  [[nodiscard]] Image<float> rough_image(const Ring& ring, bool moments,
                                         const Execution& execution);

 private:
  struct Weight {
    Index pixel;
    std::array<float, 3> of;  // for the counts, and the two moments
  };

  void read(Index first, Index count, std::vector<float>& values) const;
  [[nodiscard]] std::vector<Weight> weights_of(const Ring& ring, Index bin) const;
  [[nodiscard]] Image<float> finish(const Image<float>& sums, bool moments) const;
  void make_binned_copy(const Execution& execution);

  std::shared_ptr<const Frames> frames_;
  Shape scan_;
  std::mutex making_;
  Index bin_ = 0;
  Image<float> binned_;  // a row for each binned pixel
};

}  // namespace assay::live
