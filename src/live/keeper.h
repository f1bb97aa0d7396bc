#pragma once

#include "live/board.h"

namespace assay::live {

inline std::filesystem::path frames_folder(const std::filesystem::path& results) {
  return results / "frames";
}

inline std::filesystem::path master_of(const std::filesystem::path& results,
                                       const Recording& recording) {
  return frames_folder(results) / (recording.name() + "_master.h5");
}

// Writes the frames that are to be kept, and holds the rest within `memory_bytes`.
class Keeper {
 public:
  Keeper(std::filesystem::path results, Index memory_bytes, Board& board)
      : results_(std::move(results)), memory_bytes_(memory_bytes), board_(board) {}

  // Returns whether it wrote anything.
  bool work();

 private:
  bool keep(Recording& recording, bool is_pressed);

  std::filesystem::path results_;
  Index memory_bytes_;
  Board& board_;
  Clock::time_point next_try_;
};

}  // namespace assay::live
