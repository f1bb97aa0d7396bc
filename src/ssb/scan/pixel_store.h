#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "core/memory.h"

namespace assay::ssb {

// The scan image of each detector pixel that was kept, by slot. Each block of scan rows uses the
// narrowest type that holds its values, so counts usually take one byte.
struct PixelStore {
  using Values = std::variant<Buffer<std::uint8_t>, Buffer<std::uint16_t>, Buffer<float>>;

  // Slots and frames are both padded to this, so that the transpose has no ragged edge.
  static constexpr Index kTile = 16;

  Shape scan;
  Index slots = 0;
  Index block_rows = 1;
  Index slot_stride = 0;  // elements from one slot to the next within a block
  std::vector<Values> blocks;

  // Calls use(values) with one scan row of slot 0. Slot s starts s * slot_stride further on.
  template <typename Use>
  void visit_row(Index row, const Use& use) const {
    std::visit([&](const auto& block) { use(block.data() + row % block_rows * scan.columns); },
               blocks[row / block_rows]);
  }
};

}  // namespace assay::ssb
