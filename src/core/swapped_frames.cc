// Frames of a cube that is stored with the detector's axes first.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <deque>
#include <mutex>

#include "assay/core/frames.h"
#include "core/memory.h"
#include "core/numbers.h"

namespace assay {
namespace {

constexpr std::size_t kBandsKept = 2;  // since threads read neighbouring scan rows
constexpr Index kShareOfMemory = 10;   // for each band

// Each of the source's frames is the scan image of one detector pixel. So a pattern is spread over
// the whole source, which is read once for each band of scan rows.
class SwappedFrames final : public Frames {
 public:
  SwappedFrames(std::shared_ptr<const Frames> source, std::vector<Axis> axes, Index memory_bytes)
      : source_(std::move(source)), reversed_(source_->info().axes_are_reversed) {
    const FramesInfo& stored = source_->info();
    const Shape detector = turned(stored.resolve_scan_shape({}));
    const Shape scan = turned(stored.detector_shape);
    info_ = stored;
    info_.set_dimensions(std::array{scan.rows, scan.columns, detector.rows, detector.columns});
    info_.warnings.push_back(fmt::format(
        "{} show that the detector's axes come first, so they were swapped with the scan's.",
        axes.empty() ? "The data" : "The units"));
    info_.scan_step_A = info_.row_step_A = std::nullopt;
    if (axes.size() == 4) std::ranges::rotate(axes, axes.begin() + 2);
    for (std::size_t i = 0; reversed_ && i + 1 < axes.size(); i += 2)
      std::swap(axes[i], axes[i + 1]);
    info_.set_axes(axes);
    info_.axes_are_known = true;
    swap_faults(stored);

    const Index row_bytes = scan.columns * info_.frame_bytes();
    const Index most = usable_memory(memory_bytes) / kShareOfMemory / row_bytes;
    const Index bands = divide_up(scan.rows, std::max<Index>(most, 1));
    band_rows_ = divide_up(scan.rows, bands);
    info_.buffer_bytes += (std::min<Index>(bands, kBandsKept) + 1) * band_rows_ * row_bytes;
  }

 private:
  using Band = std::shared_ptr<const std::byte[]>;

  [[nodiscard]] Shape turned(Shape shape) const {
    return reversed_ ? Shape{shape.columns, shape.rows} : shape;
  }

  // From an index in the stored order to one in `shape`.
  [[nodiscard]] Index turned(Index stored, Shape shape) const {
    return reversed_ ? stored % shape.rows * shape.columns + stored / shape.rows : stored;
  }

  void swap_faults(const FramesInfo& stored) {
    info_.flagged_pixels.clear();
    for (const auto& [first, end] : stored.lost_frames.runs()) {
      for (Index i = first; i < end; ++i)
        info_.flagged_pixels.push_back(turned(i, info_.detector_shape));
    }
    std::ranges::sort(info_.flagged_pixels);
    info_.lost_frames = {};
    for (const Index pixel : stored.flagged_pixels)
      info_.lost_frames.add(turned(pixel, *info_.scan_shape));
  }

  template <Index kSize>
  void gather(const std::byte* images, Shape band, std::byte* frames) const {
    constexpr Index kTile = 64;
    const Shape detector = info_.detector_shape;
    const Index pixels = detector.size();
    for (Index first = 0; first < pixels; first += kTile) {
      std::array<const std::byte*, kTile> image{};
      const Index count = std::min(kTile, pixels - first);
      for (Index i = 0; i < count; ++i)
        image[i] = images + turned(first + i, turned(detector)) * band.size() * kSize;
      for (Index place = 0; place < band.size(); ++place) {
        std::byte* out = frames + (turned(place, band) * pixels + first) * kSize;
        for (Index i = 0; i < count; ++i)
          std::memcpy(out + i * kSize, image[i] + place * kSize, kSize);
      }
    }
  }

  [[nodiscard]] Band read_band(Index number) const {
    const Index top = number * band_rows_;
    const Shape band{std::min(band_rows_, info_.scan_shape->rows - top), info_.scan_shape->columns};
    const auto images = allocate_pages<std::byte>(band.size() * info_.frame_bytes());
    source_->read_crop({reversed_ ? 0 : top, reversed_ ? top : 0, turned(band)}, images.get());
    const auto frames = allocate_pages<std::byte>(band.size() * info_.frame_bytes());
    constexpr std::array kGathers{&SwappedFrames::gather<1>, &SwappedFrames::gather<2>,
                                  &SwappedFrames::gather<4>, &SwappedFrames::gather<8>,
                                  &SwappedFrames::gather<16>};
    const auto size = static_cast<std::size_t>(size_of(info_.element_type));
    (this->*kGathers.at(std::bit_width(size) - 1))(images.get(), band, frames.get());
    return frames;
  }

  [[nodiscard]] Band find_band(Index number) const {
    const std::lock_guard lock(mutex_);
    for (const auto& [own, band] : bands_) {
      if (own == number) return band;
    }
    if (bands_.size() == kBandsKept) bands_.pop_front();
    return bands_.emplace_back(number, read_band(number)).second;
  }

  void read_frames(Index first, Index count, std::byte* out) const override {
    const Index band_frames = band_rows_ * info_.scan_shape->columns;
    for (const Index end = first + count; first < end;) {
      const Index run = std::min(end - first, band_frames - first % band_frames);
      const Band band = find_band(first / band_frames);
      out = std::copy_n(&band[first % band_frames * info_.frame_bytes()], run * info_.frame_bytes(),
                        out);
      first += run;
    }
  }

  std::shared_ptr<const Frames> source_;
  bool reversed_;
  Index band_rows_;
  mutable std::mutex mutex_;
  mutable std::deque<std::pair<Index, Band>> bands_;
};

}  // namespace

std::shared_ptr<Frames> swap_axes(std::shared_ptr<const Frames> frames, std::span<const Axis> axes,
                                  Index memory_bytes) {
  return std::make_shared<SwappedFrames>(std::move(frames), std::vector(axes.begin(), axes.end()),
                                         memory_bytes);
}

}  // namespace assay
