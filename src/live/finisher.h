#pragma once

#include "live/board.h"
#include "live/viewer/shelf.h"
#include "live/watch.h"

namespace assay::live {

// Images whole scans in turn, as a series does, and shows them.
class Finisher {
 public:
  Finisher(const LiveJob& job, Recipe recipe, Board& board, Shelf& shelf);

  // Each returns nothing if no scan is ready.
  std::optional<Finished> finish_next_recording();
  std::optional<Finished> finish_next_file(FolderWatch& watch);

 private:
  void image(const std::function<std::shared_ptr<const Frames>()>& open,
             const std::filesystem::path& file, Finished& finished);

  const LiveJob& job_;
  Recipe recipe_;
  Board& board_;
  Shelf& shelf_;
  jobs::Series series_;
};

}  // namespace assay::live
