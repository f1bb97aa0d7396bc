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
  [[nodiscard]] std::vector<std::string> warnings(Index frames) const;
};

// Lines that start `stride` frames apart.
Lines even_lines(Shape scan, Index stride);

// Where the detector integrates until the next trigger, each flyback is one long frame.
std::optional<Lines> lines_between_flybacks(std::span<const double> exposures);

// Otherwise each flyback is a pause.
std::optional<Lines> lines_between_pauses(std::span<const double> starts);

}  // namespace assay::io::merlin
