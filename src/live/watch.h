#pragma once

#include <map>

#include "live/recording.h"

namespace assay::live {

// Finds the scans in a folder once they have been written whole.
class FolderWatch {
 public:
  FolderWatch(std::filesystem::path folder, const Recipe& recipe)
      : folder_(std::move(folder)), recipe_(recipe) {}

  struct Found {
    std::filesystem::path file;
    std::string name;
    std::shared_ptr<const Frames> frames;  // null if it cannot be read
    std::string refusal;
  };
  // The next that is new or has changed, if any.
  std::optional<Found> look();

 private:
  struct Seen {
    std::vector<std::filesystem::path> files;  // that were last known to belong to it
    std::string stamp;
    Clock::time_point since;
    bool is_done = false;
    bool was_reported = false;
  };

  std::optional<Found> examine(const std::filesystem::path& file, Seen& seen) const;

  std::filesystem::path folder_;
  const Recipe& recipe_;
  std::map<std::filesystem::path, Seen> seen_;
};

}  // namespace assay::live
