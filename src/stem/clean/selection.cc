#include "stem/clean/selection.h"

#include <algorithm>

namespace assay::stem {
namespace {

class Selection final : public Frames {
 public:
  Selection(std::shared_ptr<const Frames> source, const Settings& settings)
      : source_(std::move(source)),
        whole_(source_->info().resolve_scan_shape(settings.scan_shape)) {
    const auto [top, bottom, left, right] =
        settings.region.value_or(std::array<Index, 4>{0, whole_.rows, 0, whole_.columns});
    origin_ = top * whole_.columns + left;
    info_ = source_->info();
    info_.scan_shape = Shape{bottom - top, right - left};
    info_.frame_count = info_.scan_shape->size();
    info_.lost_frames = {};
    for (Index row = top; row < bottom; ++row) {
      info_.lost_frames.add_from(source_->info().lost_frames, row * whole_.columns + left,
                                 row * whole_.columns + right, (row - top) * (right - left));
    }
    std::vector<Index>& flagged = info_.flagged_pixels;
    const Image<float> mask = bin_image(Image<float>(settings.mask), settings.bin);
    for (Index i = 0; i < mask.shape.size(); ++i) {
      if (mask.values[i] != 0) flagged.push_back(i);
    }
    std::ranges::sort(flagged);
    flagged.erase(std::unique(flagged.begin(), flagged.end()), flagged.end());
  }

 private:
  void read_frames(Index first, Index count, std::byte* out) const override {
    const Index columns = info_.scan_shape->columns;
    if (columns == whole_.columns) return source_->read(origin_ + first, count, out);
    for (const Index end = first + count; first < end;) {
      const Index run = std::min(end - first, columns - first % columns);
      source_->read(origin_ + first / columns * whole_.columns + first % columns, run, out);
      first += run;
      out += run * info_.frame_bytes();
    }
  }

  std::shared_ptr<const Frames> source_;
  Shape whole_;
  Index origin_;
};

}  // namespace

std::shared_ptr<const Frames> select_frames(std::shared_ptr<const Frames> source,
                                            const Settings& settings) {
  return std::make_shared<Selection>(bin_frames(std::move(source), settings.bin), settings);
}

Image<float> bin_image(const Image<float>& image, Index factor) {
  Image<float> binned({image.shape.rows / factor, image.shape.columns / factor});
  for (Index row = 0; row < factor * binned.shape.rows; ++row) {
    for (Index column = 0; column < factor * binned.shape.columns; ++column)
      binned(row / factor, column / factor) += image(row, column);
  }
  return binned;
}

}  // namespace assay::stem
