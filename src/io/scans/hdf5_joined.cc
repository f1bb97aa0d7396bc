#include "io/scans/hdf5_joined.h"

#include <algorithm>

#include "core/reject.h"

namespace assay::io {
namespace {

// A scan can span more files than a process may keep open.
constexpr std::size_t kOpenFiles = 32;

}  // namespace

Index JoinedStacks::end_of_parts() const {
  return parts_.empty() ? 0 : parts_.back().first + parts_.back().count;
}

Index JoinedStacks::append(const StackName& name, Index first, Index count, Index skipped) {
  const FramesInfo found = SurveyedStack(name).info();
  if (!parts_.empty() &&
      (found.detector_shape != info_.detector_shape || found.element_type != info_.element_type)) {
    reject("The frames in {} differ in shape or type from those before.", name.file.string());
  }
  info_.detector_shape = found.detector_shape;
  info_.element_type = found.element_type;
  if (parts_.size() < kOpenFiles) info_.buffer_bytes += found.buffer_bytes;
  if (std::ranges::count(info_.files, name.file) == 0) info_.files.push_back(name.file);
  count = std::clamp<Index>(found.frame_count - skipped, 0, count);
  info_.lost_frames.add(end_of_parts(), first - end_of_parts());
  info_.lost_frames.add_from(found.lost_frames, skipped, skipped + count, first);
  parts_.push_back({{absolute(name.file), name.dataset, name.channel}, first, count, skipped});
  return count;
}

void JoinedStacks::finish(std::span<const Index> dimensions) {
  info_.set_dimensions(dimensions);
  info_.lost_frames.add(end_of_parts(), info_.frame_count - end_of_parts());
}

std::shared_ptr<const Hdf5Stack> JoinedStacks::open_part(const Part& part) const {
  const h5::Lock lock;
  for (const auto& [owner, stack] : open_) {
    if (owner == &part) return stack;
  }
  auto stack = std::make_shared<const Hdf5Stack>(part.name);
  const FramesInfo& found = stack->info();
  if (found.frame_count < part.skipped + part.count || found.frame_bytes() != info_.frame_bytes())
    reject("The data file {} changed while it was being read.", part.name.file.string());
  if (open_.size() == kOpenFiles) open_.pop_back();
  open_.emplace_front(&part, stack);
  return stack;
}

void JoinedStacks::read_frames(Index first, Index count, std::byte* out) const {
  for (const Index end = first + count; first < end;) {
    const auto next = std::ranges::upper_bound(parts_, first, {}, &Part::first);
    const Part* part = next == parts_.begin() ? nullptr : &next[-1];
    const Index held = part != nullptr ? std::min(end, part->first + part->count) - first : 0;
    const Index run =
        held > 0 ? held : (next == parts_.end() ? end : std::min(end, next->first)) - first;
    if (held > 0) {
      open_part(*part)->read(part->skipped + first - part->first, run, out);
    } else {
      std::fill_n(out, run * info_.frame_bytes(), std::byte{0});
    }
    first += run;
    out += run * info_.frame_bytes();
  }
}

}  // namespace assay::io
