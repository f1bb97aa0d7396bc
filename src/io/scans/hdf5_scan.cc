#include <fmt/format.h>

#include <algorithm>

#include "core/reject.h"
#include "io/scans/formats.h"
#include "io/scans/hdf5_stack.h"

namespace assay::io {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFpdData = "/fpd_expt/fpd_data/data";

struct Contents {
  std::vector<std::string> scans;   // 4D datasets
  std::vector<std::string> stacks;  // 3D datasets
  std::vector<fs::path> linked_files;
};

// The files that a virtual dataset draws on. HDF5 would read a missing one as zeros.
std::vector<fs::path> virtual_sources(const h5::Handle& dataset, const fs::path& holder) {
  const h5::Handle creation(H5Dget_create_plist(*dataset));
  std::size_t count = 0;
  if (H5Pget_layout(*creation) == H5D_VIRTUAL) H5Pget_virtual_count(*creation, &count);
  std::vector<fs::path> files;
  for (std::size_t i = 0; i < count; ++i) {
    std::string name(std::max<ssize_t>(H5Pget_virtual_filename(*creation, i, nullptr, 0), 0), '\0');
    H5Pget_virtual_filename(*creation, i, name.data(), name.size() + 1);
    const bool is_pattern = name.find('%') != std::string::npos;
    if (name != "." && !is_pattern) files.push_back(h5::locate(name, holder));
  }
  return files;
}

void require_present(const std::vector<fs::path>& files, const fs::path& holder) {
  for (const fs::path& file : files) {
    std::error_code absent;
    if (!fs::exists(file, absent)) {
      reject("{} links to {}, which is missing.", holder.string(), file.string());
    }
  }
}

Contents list_contents(const h5::Handle& file, const fs::path& path) {
  Contents contents;
  for (const std::string& name : h5::list_links(file, true)) {
    if (const auto link = h5::external_link(file, name, path)) {
      contents.linked_files.push_back(link->file);
    }
    const h5::Handle dataset = h5::open_dataset(file, name);
    if (!dataset || !h5::element_type_of(dataset)) continue;
    H5L_info_t link;
    if (H5Lget_info(*file, name.c_str(), &link, H5P_DEFAULT) < 0 || link.type == H5L_TYPE_SOFT) {
      continue;  // a second name for a dataset that is listed anyway
    }
    const std::vector<Index> shape = h5::dimensions_of(dataset);
    if (shape.size() == 4 || has_spare_axis(shape)) contents.scans.push_back("/" + name);
    if (shape.size() == 3) contents.stacks.push_back("/" + name);
  }
  return contents;
}

std::string choose_dataset(const Contents& contents, const fs::path& path) {
  const auto& candidates = contents.scans.empty() ? contents.stacks : contents.scans;
  if (candidates.empty()) {
    require_present(contents.linked_files, path);
    reject("{} holds no dataset of numbers with 3 or 4 dimensions.", path.string());
  }
  // With that spare axis, fpd's thresholds and settings have four dimensions too.
  if (std::ranges::count(candidates, kFpdData) > 0) return kFpdData;
  if (candidates.size() > 1) {
    const auto shown = std::span(candidates).first(std::min<std::size_t>(candidates.size(), 8));
    reject("{} holds {} scans, so name one dataset: {}{}.", path.string(), candidates.size(),
           fmt::join(shown, ", "), shown.size() < candidates.size() ? " and others" : "");
  }
  return candidates.front();
}

class Hdf5Frames final : public Frames {
 public:
  Hdf5Frames(const fs::path& path, const std::string& dataset, const std::vector<fs::path>& linked)
      : stack_(path, dataset) {
    info_ = stack_.info();
    info_.files.insert(info_.files.end(), linked.begin(), linked.end());
    read_hdf5_calibration(info_);
  }

 private:
  void read_frames(Index first, Index count, std::byte* out) const override {
    stack_.read(first, count, out);
  }

  Hdf5Stack stack_;
};

}  // namespace

std::shared_ptr<Frames> open_hdf5(const fs::path& path, const std::string& dataset) {
  const h5::Lock lock;
  const h5::Handle file = h5::open_file(path);
  Contents contents = list_contents(file, path);
  const std::string name = dataset.empty() ? choose_dataset(contents, path) : dataset;
  if (const h5::Handle chosen = h5::open_dataset(file, name)) {
    const std::vector<fs::path> sources = virtual_sources(chosen, path);
    require_present(sources, path);
    contents.linked_files.insert(contents.linked_files.end(), sources.begin(), sources.end());
  } else {
    require_present(contents.linked_files, path);
  }
  return std::make_shared<Hdf5Frames>(path, name, contents.linked_files);
}

}  // namespace assay::io
