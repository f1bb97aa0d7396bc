#include "live/keeper.h"

#include <fmt/format.h>

#include "assay/core/error.h"

namespace assay::live {

bool Keeper::keep(Recording& recording, bool is_pressed) {
  constexpr std::chrono::seconds kPause(1);
  if (is_pressed && !recording.wants_keeping.exchange(true))
    board_.note(fmt::format("Memory is short, so frames are being kept in {}.",
                            frames_folder(results_).string()));
  if (!recording.wants_keeping || recording.is_kept()) return false;
  std::error_code reported_by_writing;
  create_directories(frames_folder(results_), reported_by_writing);
  const bool has_paused = Clock::now() - recording.standing().last_arrival > kPause;
  const bool wrote =
      recording.keep_next(master_of(results_, recording), has_paused || board_.memory_is_full);
  if ((wrote || recording.is_kept()) && !board_.disk_fault.exchange({}).empty())
    board_.announce("Frames are being written again.");
  return wrote;
}

bool Keeper::work() {
  const auto recordings = board_.unfinished.get();
  Index held = 0;
  for (const auto& recording : recordings) held += recording->standing().bytes;
  const bool is_pressed = held > memory_bytes_ / 2;
  if (!board_.memory_is_full.exchange(held > memory_bytes_) && held > memory_bytes_)
    board_.note("Memory is full, so the stream waits for the disk. The detector may lose frames.");
  for (const auto& recording : recordings)
    recording->release_kept(is_pressed || recording->is_kept());
  if (Clock::now() < next_try_) return false;
  try {
    return std::ranges::any_of(
        recordings,
        [&](const auto&
                recording) {  // The oldest, once it is closed, is about to be imaged and freed.
          return keep(*recording,
                      is_pressed && (recording != recordings[0] || !recording->standing().closed));
        });
  } catch (const InputError& refusal) {
    next_try_ = Clock::now() + std::chrono::milliseconds(500);
    const std::string fault =
        fmt::format("{} The frames wait in memory until they can be written.", refusal.what());
    if (board_.disk_fault.exchange(fault).empty()) board_.announce(fault);
    return false;
  }
}

}  // namespace assay::live
