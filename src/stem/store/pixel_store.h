#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <variant>
#include <vector>

#include "assay/core/frames.h"
#include "core/context.h"
#include "stem/store/packed_block.h"

namespace assay::stem {

// Like a PackedBlock, for values that do not fit a byte.
template <typename T>
struct PlainBlock {
  using Value = T;

  std::shared_ptr<T[]> values;
  Index stride;
  Index columns;

  const T* row(Index pixel, Index row, std::uint8_t* /*scratch*/) const {
    return &values[pixel * stride + row * columns];
  }
  [[nodiscard]] std::span<const std::byte> stored(Index pixel, Index row) const {
    return std::as_bytes(std::span(&values[pixel * stride + row * columns], columns));
  }
  [[nodiscard]] Index bytes_of(Index /*pixel*/) const { return stride * Index{sizeof(T)}; }
};

// The scan image of each detector pixel that was kept, by slot. Each block of scan rows uses the
// narrowest type that holds its values. Where memory cannot hold every slot, it holds a batch at a
// time and reads the frames again for each.
class PixelStore {
 public:
  using Block = std::variant<PackedBlock, PlainBlock<std::uint16_t>, PlainBlock<float>>;
  using Scratch = std::array<std::uint8_t, kMaxScanSide + 1>;

  // Gives the blocks of just these slots, which are in order.
  using Reread = std::function<std::vector<Block>(const std::vector<Index>& slots)>;

  // Slots and frames are both padded to this, so that the transpose has no ragged edge.
  static constexpr Index kTile = 16;

  // More batches than this would take so long that the job is refused.
  static constexpr Index kMostBatches = 32;

  PixelStore() = default;

  // It may take `limit` bytes, less `reading_bytes` while frames are read. `reread` may be empty.
  PixelStore(Shape shape, Index rows_in_block, Index slots, Index limit, Index reading_bytes,
             Reread reread);

  // Takes the next block of the first read, which has every slot.
  void append(Block block);

  [[nodiscard]] Index block_count() const { return (scan.rows + block_rows - 1) / block_rows; }
  [[nodiscard]] int rereads() const { return rereads_; }

  // What would be left beside every slot.
  [[nodiscard]] Index spare_bytes() const { return limit_ - aside_ - total_bytes_; }

  // Leaves `bytes` for other work until the next call, or with `set_aside` for good. That work is
  // refused if there is no way to.
  void leave_room(std::string_view purpose, Index bytes) const;
  void set_aside(Index bytes) const;

  // Calls use(first, end) for successive runs of `count` pieces of work, each while the slots that
  // its pieces add to their list are held. Only then may their rows be visited.
  using ListSlots = std::function<void(Index piece, std::vector<Index>& slots)>;
  void in_batches(Index count, const ListSlots& list,
                  const std::function<void(Index, Index)>& use) const;

  // Calls use(values), where values(slot, scratch) gives that slot's scan row.
  template <typename Use>
  void visit_row(Index row, const Use& use) const {
    std::visit(
        [&](const auto& block) {
          use([&](Index slot, Scratch& scratch) {
            return block.row(places_[slot], row % block_rows, scratch.data());
          });
        },
        blocks_[row / block_rows]);
  }

  // For fetching ahead.
  [[nodiscard]] std::span<const std::byte> stored(Index slot, Index row) const {
    return std::visit(
        [&](const auto& block) { return block.stored(places_[slot], row % block_rows); },
        blocks_[row / block_rows]);
  }

  Shape scan;
  Index block_rows = 1;

 private:
  void release() const;
  void hold(std::vector<Index> slots) const;
  void require_room(std::string_view purpose, double total_bytes) const;

  std::vector<Index> slot_bytes_;
  Index total_bytes_ = 0;
  Index appended_ = 0;
  Index reading_bytes_ = 0;
  Reread reread_;
  Index limit_ = 0;

  // What is held changes no value that a caller sees.
  mutable Index aside_ = 0;
  mutable Index left_ = 0;  // for other work, with what is set aside
  mutable std::vector<Block> blocks_;
  mutable std::vector<Index> places_;  // of each slot in the blocks, or -1
  mutable Index held_bytes_ = 0;
  mutable bool whole_ = true;
  mutable int rereads_ = 0;
};

}  // namespace assay::stem
