#include "stem/store/block_cache.h"

#include <algorithm>
#include <numeric>

#include "core/memory.h"
#include "core/os/memory.h"

namespace assay::stem {
namespace {

constexpr std::string_view kHolding = "holding the bright-field pixels of this scan";

}  // namespace

BlockCache::BlockCache(const MemoryLedger& ledger, Index blocks, Index slots, Index reading_bytes,
                       Reread reread)
    : ledger_(ledger),
      block_count_(blocks),
      reading_bytes_(reading_bytes),
      reread_(std::move(reread)),
      slot_bytes_(slots),
      places_(slots) {
  std::iota(places_.begin(), places_.end(), 0);
  require_room(kHolding, 0);
}

void BlockCache::require_room(std::string_view purpose, double total_bytes) const {
  const double least = reread_ ? total_bytes / kMostBatches : total_bytes;
  require_memory(purpose, least + static_cast<double>(ledger_.claimed_bytes() + reading_bytes_),
                 ledger_.limit());
}

void BlockCache::append(StoredBlock block) {
  std::visit(
      [&](const auto& values) {
        for (Index slot = 0; slot < std::ssize(slot_bytes_); ++slot) {
          slot_bytes_[slot] += values.bytes_of(slot);
          total_bytes_ += values.bytes_of(slot);
        }
      },
      block);
  // The rest may pack better, so half of the forecast is enough to go on.
  const double to_come = static_cast<double>(block_count_) / static_cast<double>(++appended_) - 1;
  require_room(kHolding, static_cast<double>(total_bytes_) * (1 + to_come / 2));
  if (whole_ && total_bytes_ + reading_bytes_ > room()) release();
  if (!whole_) return;
  blocks_.push_back(std::move(block));
  held_bytes_ = total_bytes_;
}

void BlockCache::release() {
  blocks_.clear();
  std::ranges::fill(places_, -1);
  held_bytes_ = 0;
  whole_ = false;
  os::return_freed_memory();
}

void BlockCache::give_way(std::string_view purpose) {
  const Index wanted = held_bytes_ + ledger_.claimed_bytes();
  if (2 * (wanted + reading_bytes_) > ledger_.limit()) os::return_freed_memory();
  if (whole_ && held_bytes_ <= room()) return;
  if (!reread_) require_memory(purpose, static_cast<double>(wanted), ledger_.limit());
  require_room(purpose, static_cast<double>(total_bytes_));
  if (held_bytes_ > room()) release();
}

void BlockCache::hold(std::vector<Index> slots) {
  if (std::ranges::all_of(slots, [&](Index slot) { return places_[slot] >= 0; })) return;
  release();
  std::ranges::sort(slots);
  blocks_ = reread_(slots);
  ++rereads_;
  for (Index place = 0; place < std::ssize(slots); ++place) {
    places_[slots[place]] = place;
    held_bytes_ += slot_bytes_[slots[place]];
  }
  os::return_freed_memory();
}

void BlockCache::in_batches(Index count, const ListSlots& list,
                            const std::function<void(Index, Index)>& use) {
  if (whole_) return use(0, count);
  const Index most = room() - reading_bytes_;
  std::vector<Index> wanted;
  for (Index first = 0, end = 0; first < count; first = end) {
    std::vector<bool> taken(places_.size());
    std::vector<Index> batch;
    for (Index bytes = 0; end < count; ++end) {
      const std::size_t before = batch.size();
      wanted.clear();
      list(end, wanted);
      for (const Index slot : wanted) {
        if (taken[slot]) continue;
        taken[slot] = true;
        batch.push_back(slot);
        bytes += slot_bytes_[slot];
      }
      if (bytes <= most) continue;
      if (end == first)
        require_memory(kHolding, static_cast<double>(bytes + ledger_.limit() - most),
                       ledger_.limit());
      batch.resize(before);
      break;
    }
    hold(std::move(batch));
    use(first, end);
  }
}

}  // namespace assay::stem
