#include "core/ledger.h"

#include "core/memory.h"

namespace assay {

Index MemoryLedger::reserved_bytes() const {
  Index bytes = 0;
  for (const auto& reservation : reservations_) {
    if (const Reservation held = reservation.lock()) bytes += *held;
  }
  return bytes;
}

Index MemoryLedger::spare_bytes() const {
  const auto cache = cache_.lock();
  return limit_ - reserved_bytes() - (cache ? cache->whole_bytes() : 0);
}

MemoryLedger::Reservation MemoryLedger::reserve(Index bytes) {
  std::erase_if(reservations_, [](const auto& reservation) { return reservation.expired(); });
  Reservation reservation = std::make_shared<const Index>(bytes);
  reservations_.emplace_back(reservation);
  return reservation;
}

void MemoryLedger::leave_room(std::string_view purpose, Index bytes) {
  working_bytes_ = bytes;
  if (const auto cache = cache_.lock()) return cache->give_way(purpose);
  require_memory(purpose, static_cast<double>(claimed_bytes()), limit_);
}

}  // namespace assay
