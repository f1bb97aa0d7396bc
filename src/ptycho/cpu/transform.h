#pragma once

#include <vector>

#include "assay/core/image.h"

namespace assay::ptycho::cpu {

// How a line of the window is transformed: by outer stages, and then in blocks of kBlock. The
// result is left out of order, since the way back starts from that order.
struct Transform {
  static constexpr int kBlock = 8;

  struct Stage {
    int radix;
    Index length;                 // of the parts that it splits
    std::vector<float> twiddles;  // real and imaginary, for each butterfly's outputs
  };

  explicit Transform(Index length);

  Index side;
  std::vector<Stage> stages;
  std::vector<Index> order;  // which entry of the result each slot holds
};

}  // namespace assay::ptycho::cpu
