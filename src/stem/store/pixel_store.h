#pragma once

#include <array>
#include <memory>

#include "assay/core/frames.h"
#include "stem/store/block_cache.h"

namespace assay::stem {

// The scan image of each detector pixel that was kept, by slot. Which slots are in memory at a
// time changes no value that a caller sees.
class PixelStore {
 public:
  using Scratch = std::array<std::uint8_t, kMaxScanSide + 1>;

  // Slots and frames are both padded to this, so that the transpose has no ragged edge.
  static constexpr Index kTile = 16;

  PixelStore() = default;
  PixelStore(Shape shape, Index rows_in_block, std::shared_ptr<BlockCache> blocks)
      : scan(shape), block_rows(rows_in_block), blocks_(std::move(blocks)) {}

  [[nodiscard]] Index block_count() const { return (scan.rows + block_rows - 1) / block_rows; }
  [[nodiscard]] int rereads() const { return blocks_->rereads(); }

  // As BlockCache's. A slot's rows may be visited only while it is held.
  void in_batches(Index count, const BlockCache::ListSlots& list,
                  const std::function<void(Index, Index)>& use) const {
    blocks_->in_batches(count, list, use);
  }

  // Calls use(values), where values(slot, scratch) gives that slot's scan row.
  template <typename Use>
  void visit_row(Index row, const Use& use) const {
    const BlockCache& blocks = *blocks_;
    std::visit(
        [&](const auto& block) {
          use([&](Index slot, Scratch& scratch) {
            return block.row(blocks.place_of(slot), row % block_rows, scratch.data());
          });
        },
        blocks.block(row / block_rows));
  }

  // For fetching ahead.
  [[nodiscard]] std::span<const std::byte> stored(Index slot, Index row) const {
    return std::visit(
        [&](const auto& block) { return block.stored(blocks_->place_of(slot), row % block_rows); },
        blocks_->block(row / block_rows));
  }

  Shape scan;
  Index block_rows = 1;

 private:
  std::shared_ptr<BlockCache> blocks_;
};

}  // namespace assay::stem
