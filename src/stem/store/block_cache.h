#pragma once

#include <cstdint>
#include <functional>
#include <variant>
#include <vector>

#include "core/ledger.h"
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

// Some scan rows of every slot that is held, in the narrowest type that holds their values.
using StoredBlock = std::variant<PackedBlock, PlainBlock<std::uint16_t>, PlainBlock<float>>;

// Decides which of a store's slots are in memory: all of them where the ledger has room, and
// otherwise a batch at a time, for each of which the frames are read again.
class BlockCache final : public MemoryLedger::Cache {
 public:
  // Gives the blocks of just these slots, which are in order.
  using Reread = std::function<std::vector<StoredBlock>(const std::vector<Index>& slots)>;
  using ListSlots = std::function<void(Index piece, std::vector<Index>& slots)>;

  // More batches than this would take so long that the job is refused.
  static constexpr Index kMostBatches = 32;

  // Reading takes `reading_bytes` more while it lasts. `reread` may be empty.
  BlockCache(const MemoryLedger& ledger, Index blocks, Index slots, Index reading_bytes,
             Reread reread);

  // Takes the next block of the first read, which has every slot.
  void append(StoredBlock block);

  // Calls use(first, end) for successive runs of `count` pieces of work, each while the slots that
  // its pieces add to their list are held.
  void in_batches(Index count, const ListSlots& list, const std::function<void(Index, Index)>& use);

  [[nodiscard]] const StoredBlock& block(Index index) const { return blocks_[index]; }
  [[nodiscard]] Index place_of(Index slot) const { return places_[slot]; }
  [[nodiscard]] int rereads() const { return rereads_; }

  [[nodiscard]] Index whole_bytes() const override { return total_bytes_; }
  void give_way(std::string_view purpose) override;

 private:
  [[nodiscard]] Index room() const { return ledger_.limit() - ledger_.claimed_bytes(); }
  void require_room(std::string_view purpose, double total_bytes) const;
  void release();
  void hold(std::vector<Index> slots);

  const MemoryLedger& ledger_;
  Index block_count_;
  Index reading_bytes_;
  Reread reread_;
  std::vector<Index> slot_bytes_;
  Index total_bytes_ = 0;
  Index appended_ = 0;

  std::vector<StoredBlock> blocks_;
  std::vector<Index> places_;  // of each slot in the blocks, or -1
  Index held_bytes_ = 0;
  bool whole_ = true;
  int rereads_ = 0;
};

}  // namespace assay::stem
