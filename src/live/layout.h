#pragma once

#include "live/sources/sink.h"

namespace assay::live {

// How the frames of a series fall into scans.
struct Layout {
  // `spares` says whether each row may be followed by flyback frames.
  Layout(const Announcement& announced, std::optional<Shape> given, bool spares);

  struct Place {
    Index scan;
    Index frame;
  };
  // Nothing for a flyback frame. Throws InputError for a number outside the series.
  [[nodiscard]] std::optional<Place> place(Index number) const;

  Index series_frames;  // 0 if it has no known end
  Index frames = 0;     // of one scan; likewise
  std::optional<Shape> scan;
  Index flyback = 0;   // frames after each row
  std::string remark;  // for the user
};

}  // namespace assay::live
