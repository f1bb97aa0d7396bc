#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "assay/core/image.h"

namespace assay {

// Who has how much of one job's memory. Work claims what it needs, and a cache may fill the rest.
// Only the thread that drives the job may use it.
class MemoryLedger {
 public:
  // Data that can be dropped, and made again.
  class Cache {
   public:
    virtual ~Cache() = default;

    // What it would take to hold everything.
    [[nodiscard]] virtual Index whole_bytes() const = 0;

    // Shrinks to fit beside what is now claimed, or refuses the work `purpose` if it cannot.
    virtual void give_way(std::string_view purpose) = 0;
  };

  // Its bytes stay claimed while it, or a copy of it, lives.
  using Reservation = std::shared_ptr<const Index>;

  explicit MemoryLedger(Index limit) : limit_(limit) {}

  [[nodiscard]] Index limit() const { return limit_; }
  [[nodiscard]] Index claimed_bytes() const { return reserved_bytes() + working_bytes_; }

  // What would be left for work beside the whole of the cache.
  [[nodiscard]] Index spare_bytes() const;

  [[nodiscard]] Reservation reserve(Index bytes);

  // Claims `bytes` until the next call, and refuses the work if there is no room for them.
  void leave_room(std::string_view purpose, Index bytes);

  // Replaces any earlier cache.
  void lend_rest_to(std::weak_ptr<Cache> cache) { cache_ = std::move(cache); }

 private:
  [[nodiscard]] Index reserved_bytes() const;

  Index limit_;
  Index working_bytes_ = 0;
  std::vector<std::weak_ptr<const Index>> reservations_;
  std::weak_ptr<Cache> cache_;
};

}  // namespace assay
