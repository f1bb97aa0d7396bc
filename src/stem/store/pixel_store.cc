#include "stem/store/pixel_store.h"

#include <malloc.h>

#include <algorithm>
#include <numeric>

namespace assay::stem {
namespace {

constexpr std::string_view kHolding = "holding the bright-field pixels of this scan";

// The allocator keeps what is freed, and that would count against the limit.
void return_freed_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace

PixelStore::PixelStore(Shape shape, Index rows_in_block, Index slots, Index limit,
                       Index reading_bytes, Reread reread)
    : scan(shape),
      block_rows(rows_in_block),
      slot_bytes_(slots),
      reading_bytes_(reading_bytes),
      reread_(std::move(reread)),
      limit_(limit),
      places_(slots) {
  std::iota(places_.begin(), places_.end(), 0);
}

void PixelStore::set_aside(Index bytes) const {
  aside_ += bytes;
  left_ += bytes;
  if (appended_ == 0) require_room(kHolding, 0);
}

void PixelStore::require_room(std::string_view purpose, double total_bytes) const {
  const double least = reread_ ? total_bytes / kMostBatches : total_bytes;
  require_memory(purpose, least + static_cast<double>(left_ + reading_bytes_), limit_);
}

void PixelStore::append(Block block) {
  std::visit(
      [&](const auto& values) {
        for (Index slot = 0; slot < std::ssize(slot_bytes_); ++slot) {
          slot_bytes_[slot] += values.bytes_of(slot);
          total_bytes_ += values.bytes_of(slot);
        }
      },
      block);
  // The rest may pack better, so half of the forecast is enough to go on.
  const double to_come = static_cast<double>(block_count()) / static_cast<double>(++appended_) - 1;
  require_room(kHolding, static_cast<double>(total_bytes_) * (1 + to_come / 2));
  if (whole_ && total_bytes_ + left_ + reading_bytes_ > limit_) release();
  if (!whole_) return;
  blocks_.push_back(std::move(block));
  held_bytes_ = total_bytes_;
}

void PixelStore::release() const {
  blocks_.clear();
  std::ranges::fill(places_, -1);
  held_bytes_ = 0;
  whole_ = false;
  return_freed_memory();
}

void PixelStore::leave_room(std::string_view purpose, Index bytes) const {
  left_ = aside_ + bytes;
  if (2 * (held_bytes_ + left_ + reading_bytes_) > limit_) return_freed_memory();
  if (whole_ && held_bytes_ + left_ <= limit_) return;
  if (!reread_) require_memory(purpose, static_cast<double>(held_bytes_ + left_), limit_);
  require_room(purpose, static_cast<double>(total_bytes_));
  if (held_bytes_ + left_ > limit_) release();
}

void PixelStore::hold(std::vector<Index> slots) const {
  if (std::ranges::all_of(slots, [&](Index slot) { return places_[slot] >= 0; })) return;
  release();
  std::ranges::sort(slots);
  blocks_ = reread_(slots);
  ++rereads_;
  for (Index place = 0; place < std::ssize(slots); ++place) {
    places_[slots[place]] = place;
    held_bytes_ += slot_bytes_[slots[place]];
  }
  return_freed_memory();
}

void PixelStore::in_batches(Index count, const ListSlots& list,
                            const std::function<void(Index, Index)>& use) const {
  if (whole_) return use(0, count);
  const Index room = limit_ - left_ - reading_bytes_;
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
      if (bytes <= room) continue;
      if (end == first)
        require_memory(kHolding, static_cast<double>(bytes + limit_ - room), limit_);
      batch.resize(before);
      break;
    }
    hold(std::move(batch));
    use(first, end);
  }
}

}  // namespace assay::stem
