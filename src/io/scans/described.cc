#include "core/reject.h"
#include "io/scans/formats.h"

namespace assay::io {
namespace {

class DescribedFrames final : public Frames {
 public:
  DescribedFrames(std::shared_ptr<const Frames> source, FramesInfo info)
      : source_(std::move(source)) {
    info_ = std::move(info);
  }

  void read_crop(const Crop& crop, std::byte* out) const override {
    skipped() == 0 ? source_->read_crop(crop, out) : Frames::read_crop(crop, out);
  }

 private:
  [[nodiscard]] Index skipped() const { return source_->info().frame_count - info_.frame_count; }

  void read_frames(Index first, Index count, std::byte* out) const override {
    source_->read(skipped() + first, count, out);
  }

  std::shared_ptr<const Frames> source_;
};

}  // namespace

std::shared_ptr<Frames> describe_frames(std::shared_ptr<const Frames> source, FramesInfo info) {
  return std::make_shared<DescribedFrames>(std::move(source), std::move(info));
}

void warn_of_lost_frames(FramesInfo& info) {
  if (info.lost_frames.size() == 0) return;
  info.warnings.push_back(fmt::format(
      "{} of the {} frames were never written, the first being frame {}.", info.lost_frames.size(),
      info.frame_count, info.lost_frames.runs().begin()->first));
}

void require_frames_left(Index frames, Index skipped) {
  if (skipped < 0 || skipped >= frames) reject("Cannot skip {} of {} frames.", skipped, frames);
}

FramesInfo without_first(FramesInfo info, Index skipped) {
  if (skipped == 0) return info;
  if (info.scan_shape)
    reject("Frames can be skipped only in a stack, and this scan has its shape.");
  require_frames_left(info.frame_count, skipped);
  FrameSet lost;
  lost.add_from(info.lost_frames, skipped, info.frame_count, 0);
  info.lost_frames = std::move(lost);
  info.frame_count -= skipped;
  return info;
}

}  // namespace assay::io
