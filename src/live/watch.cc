#include "live/watch.h"

#include "assay/core/error.h"
#include "core/os/file.h"
#include "live/find.h"

namespace assay::live {
namespace {

constexpr std::chrono::seconds kStillIfWhole(2);
constexpr std::chrono::seconds kStillOtherwise(20);

std::string stamp_of(const std::vector<std::filesystem::path>& files) {
  std::string stamp;
  for (const auto& file : files) stamp += os::change_stamp(file) + "\n";
  return stamp;
}

}  // namespace

// A file that is still being written often opens, as a shorter scan with a warning or lost frames.
// Such a one must stay still for longer, and is taken again if it changes after all.
std::optional<FolderWatch::Found> FolderWatch::examine(const std::filesystem::path& file,
                                                       Seen& seen) const {
  if (seen.files.empty()) seen.files = {file};
  if (std::string stamp = stamp_of(seen.files); stamp != seen.stamp)
    seen = {seen.files, std::move(stamp), Clock::now()};
  if (seen.is_done || Clock::now() - seen.since < kStillIfWhole) return std::nullopt;
  if (!may_name_a_scan(file)) {
    seen.is_done = true;
    return std::nullopt;
  }
  Found found{file, name_within(folder_, file), {}, {}};
  try {
    found.frames = open_scan(file, recipe_);
  } catch (const InputError& refusal) {
    found.refusal = refusal.what();  // it stays under watch, since a missing part may yet come
    if (Clock::now() - seen.since < kStillOtherwise || std::exchange(seen.was_reported, true))
      return std::nullopt;
    return found;
  }
  const FramesInfo& info = found.frames->info();
  std::vector<std::filesystem::path> files = info.files;
  if (files.size() != seen.files.size()) {
    seen = {files, stamp_of(files), Clock::now()};
    return std::nullopt;
  }
  const auto given = recipe_.job.settings.scan_shape;
  const bool is_whole = info.warnings.empty() &&
                        (given ? given->size() == info.frame_count : info.scan_shape.has_value());
  if (!is_whole && Clock::now() - seen.since < kStillOtherwise) return std::nullopt;
  seen.is_done = true;
  return found;
}

std::optional<FolderWatch::Found> FolderWatch::look() {
  const std::vector<std::filesystem::path> files = list_files(folder_);
  std::erase_if(seen_,
                [&](const auto& entry) { return !std::ranges::binary_search(files, entry.first); });
  for (const auto& file : files) {
    if (auto found = examine(file, seen_[file])) return found;
  }
  return std::nullopt;
}

}  // namespace assay::live
