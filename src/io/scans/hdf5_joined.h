#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "io/scans/hdf5_stack.h"

namespace assay::io {

// A stack of frames that lie in several datasets.
class JoinedStacks : public Frames {
 protected:
  // Takes up to `count` frames of the dataset, from its frame `skipped`, as those from `first`. The
  // parts come in order, and any frames between them are lost. Returns how many it took.
  Index append(const StackName& name, Index first, Index count, Index skipped = 0);

  // After the last part.
  void finish(std::span<const Index> dimensions);

 private:
  struct Part {
    StackName name;
    Index first;
    Index count;
    Index skipped;
  };

  [[nodiscard]] Index end_of_parts() const;
  std::shared_ptr<const Hdf5Stack> open_part(const Part& part) const;
  void read_frames(Index first, Index count, std::byte* out) const override;

  std::vector<Part> parts_;
  mutable std::deque<std::pair<const Part*, std::shared_ptr<const Hdf5Stack>>> open_;
};

}  // namespace assay::io
