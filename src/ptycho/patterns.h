#pragma once

#include <span>
#include <vector>

#include "ptycho/detector.h"

namespace assay::ptycho {

// The scan's patterns on a Detector, with its faults mended. Those that are held take one, two or
// four bytes a pixel, whichever loses nothing. The rest are read again whenever they are needed.
class Patterns {
 public:
  Patterns(const stem::KnownScan& scan, const Detector& detector);

  // Holds as many more of `frames`, which are in rising order, as keep all within `bytes`.
  void hold(Context& context, std::span<const Index> frames, Index bytes, FunctionRef<void()> poll);

  // The part that a layout models. Many threads may call it at once.
  void read(Index frame, const Layout& layout, float* out, Index stride) const;

 private:
  using Packed = std::vector<std::byte>;

  [[nodiscard]] std::vector<Packed> fetch(Index first, Index count) const;

  const stem::KnownScan& scan_;
  const Detector& detector_;
  std::vector<Packed> held_;
  Index held_bytes_ = 0;
};

}  // namespace assay::ptycho
