#pragma once

#include <algorithm>

#include "assay/ssb/ssb.h"

namespace assay::ssb {

// The frames in the settings' region, with the pixels of their mask flagged. Both have been
// checked.
class Selection final : public Frames {
 public:
  Selection(const Frames& source, const Settings& settings)
      : source_(source), whole_(source.info().resolve_scan_shape(settings.scan_shape)) {
    const auto [top, bottom, left, right] =
        settings.region.value_or(std::array<Index, 4>{0, whole_.rows, 0, whole_.columns});
    origin_ = top * whole_.columns + left;
    info_ = source.info();
    info_.scan_shape = Shape{bottom - top, right - left};
    info_.frame_count = info_.scan_shape->size();
    std::vector<Index>& flagged = info_.flagged_pixels;
    for (Index i = 0; i < settings.mask.shape.size(); ++i) {
      if (settings.mask.values[i] != 0) flagged.push_back(i);
    }
    std::ranges::sort(flagged);
    flagged.erase(std::unique(flagged.begin(), flagged.end()), flagged.end());
  }

 private:
  void read_frames(Index first, Index count, std::byte* out) const override {
    const Index columns = info_.scan_shape->columns;
    if (columns == whole_.columns) return source_.read(origin_ + first, count, out);
    for (const Index end = first + count; first < end;) {
      const Index run = std::min(end - first, columns - first % columns);
      source_.read(origin_ + first / columns * whole_.columns + first % columns, run, out);
      first += run;
      out += run * info_.frame_bytes();
    }
  }

  const Frames& source_;
  Shape whole_;
  Index origin_;
};

}  // namespace assay::ssb
