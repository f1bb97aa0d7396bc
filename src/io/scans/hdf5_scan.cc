// Which of an HDF5 file's datasets is the scan.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/reject.h"
#include "io/scans/arina_layout.h"
#include "io/scans/formats.h"
#include "io/scans/hdf5_stack.h"

namespace assay::io {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFpdData = "/fpd_expt/fpd_data/data";

struct Contents {
  std::vector<std::string> scans;   // 4D datasets
  std::vector<std::string> stacks;  // 3D datasets
  std::string largest;              // of all with three dimensions or more, whatever they hold
  std::vector<fs::path> linked_files;
  std::vector<std::string> unreadable;  // a sentence on each link that leads to nothing readable
};

double count_values(const h5::Handle& dataset) {
  double count = 1;
  for (const Index side : h5::dimensions_of(dataset)) count *= static_cast<double>(side);
  return count;
}

Contents list_contents(const h5::Handle& file, const fs::path& path) {
  Contents contents;
  double most = 0;
  for (const std::string& name : h5::list_links(file, true)) {
    const h5::Handle dataset = h5::open_dataset(file, name);
    if (!dataset && h5::failed_as_too_new())
      contents.unreadable.push_back(h5::too_new(name + " in " + path.string()));
    if (const auto link = h5::external_link(file, name, path)) {
      contents.linked_files.push_back(link->file);
      if (std::error_code absent; !fs::exists(link->file, absent)) {
        contents.unreadable.push_back(
            fmt::format("{} links to {}, which is missing.", path.string(), link->file.string()));
      }
    }
    H5L_info_t link;
    if (!dataset || H5Lget_info(*file, name.c_str(), &link, H5P_DEFAULT) < 0 ||
        link.type == H5L_TYPE_SOFT) {
      continue;  // a soft link is a second name for a dataset that is listed anyway
    }
    const std::vector<Index> shape = h5::dimensions_of(dataset);
    if (shape.size() >= 3 && count_values(dataset) > most) {
      most = count_values(dataset);
      contents.largest = "/" + name;
    }
    if (!h5::element_type_of(dataset)) continue;
    if (shape.size() == 4 || has_spare_axis(shape)) contents.scans.push_back("/" + name);
    if (shape.size() == 3) contents.stacks.push_back("/" + name);
  }
  return contents;
}

std::string describe_dataset(const h5::Handle& file, const std::string& name) {
  const h5::Handle dataset = h5::open_dataset(file, name);
  return fmt::format("{} ({}{})", name, fmt::join(h5::dimensions_of(dataset), " x "),
                     h5::element_type_of(dataset) ? "" : ", not real numbers");
}

std::string choose_dataset(const h5::Handle& file, const Contents& contents, const fs::path& path) {
  const auto& candidates = contents.scans.empty() ? contents.stacks : contents.scans;
  if (candidates.empty()) {
    if (!contents.unreadable.empty()) throw InputError(contents.unreadable[0]);
    reject(
        "{} holds no dataset of numbers with 3 or 4 dimensions{}.", path.string(),
        contents.largest.empty() ? "" : ", but only " + describe_dataset(file, contents.largest));
  }
  // With that spare axis, fpd's thresholds and settings have four dimensions too.
  if (std::ranges::count(candidates, kFpdData) > 0) return kFpdData;
  if (candidates.size() > 1) {
    const auto shown = std::span(candidates).first(std::min<std::size_t>(candidates.size(), 8));
    reject("{} holds {} scans, so name one dataset with --dataset: {}{}.", path.string(),
           candidates.size(), fmt::join(shown, ", "),
           shown.size() < candidates.size() ? " and others" : "");
  }
  const std::string& chosen = candidates.front();
  if (!contents.unreadable.empty()) {
    reject("{} That may be the scan. To take {} instead, name it with --dataset.",
           contents.unreadable[0], describe_dataset(file, chosen));
  }
  if (count_values(h5::open_dataset(file, contents.largest)) >
      count_values(h5::open_dataset(file, chosen))) {
    reject("{} holds {}, but {} is larger, so name the scan with --dataset.", path.string(),
           describe_dataset(file, chosen), describe_dataset(file, contents.largest));
  }
  return chosen;
}

}  // namespace

std::shared_ptr<Frames> open_hdf5(const fs::path& path, const std::string& dataset,
                                  Index memory_bytes) {
  const h5::Lock lock;
  const h5::Handle file = h5::open_file(path);
  const Contents contents = list_contents(file, path);
  StackName name{path, dataset.empty() ? choose_dataset(file, contents, path) : dataset};
  const std::vector<Index> shape = h5::dimensions_of(h5::open_dataset(file, name.dataset));
  if (shape.empty() && !contents.unreadable.empty()) throw InputError(contents.unreadable[0]);
  if (name.dataset == arina::kFrames && shape.size() == 4 && shape[1] == 1) name.channel = 0;

  std::shared_ptr<const Frames> stack = open_stack(name);
  FramesInfo info = stack->info();
  info.files.insert(info.files.end(), contents.linked_files.begin(), contents.linked_files.end());
  const std::vector<Axis> axes = read_hdf5_calibration(info);
  if (detector_comes_first(axes) && info.scan_shape)
    return swap_axes(describe_frames(std::move(stack), std::move(info)), axes, memory_bytes);
  info.set_axes(axes);
  return describe_frames(std::move(stack), std::move(info));
}

}  // namespace assay::io
