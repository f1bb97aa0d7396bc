#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "assay/core/image.h"

// Finding the lines of a scan in a Merlin's stream of frames.
namespace assay::io::merlin {

struct Lines {
  struct Line {
    Index first;
    Index count;  // below the scan's width if triggers were lost
  };

  Index columns = 0;
  std::vector<Line> lines;

  [[nodiscard]] Shape shape() const { return {std::ssize(lines), columns}; }
  [[nodiscard]] Lines cut_to(Index width) const;
  [[nodiscard]] std::vector<std::string> warnings(Index frames) const;
};

// Lines that start `stride` frames apart.
Lines even_lines(Shape scan, Index stride);

// Lines that are each followed by the same number of spare frames, up to `most_spare`. Those of the
// last line may not have been recorded.
std::optional<Lines> lines_with_spares(Shape scan, Index frames, Index most_spare);

// Where the detector integrates until the next trigger, each flyback is one long frame.
std::optional<Lines> lines_between_flybacks(std::span<const double> exposures);

// Otherwise each flyback is a pause.
std::optional<Lines> lines_between_pauses(std::span<const double> starts);

}  // namespace assay::io::merlin
