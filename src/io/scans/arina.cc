#include <algorithm>
#include <array>
#include <cmath>

#include "core/reject.h"
#include "core/text.h"
#include "io/scans/arina_layout.h"
#include "io/scans/formats.h"
#include "io/scans/hdf5_joined.h"

namespace assay::io {
namespace {

namespace fs = std::filesystem;

using arina::kDetector;

// data_000001, data_000002, ... in numeric order.
std::vector<std::string> data_links(const h5::Handle& master) {
  const auto number = [](std::string_view name) -> Index {
    constexpr std::string_view kPrefix = "data_";
    return name.starts_with(kPrefix) ? parse_number<Index>(name.substr(kPrefix.size())).value_or(-1)
                                     : -1;
  };
  std::vector<std::string> names = h5::list_links(h5::open_group(master, arina::kDataGroup), false);
  std::erase_if(names, [&](const std::string& name) { return number(name) < 0; });
  std::ranges::sort(names, {}, number);
  return names;
}

// In the layout of 2024, in the order of the frames' second axis.
std::vector<std::string> list_channels(const h5::Handle& master) {
  std::vector<std::string> names =
      h5::read_texts(h5::open_dataset(master, arina::kDataGroup + "/channel"));
  if (!names.empty()) return names;
  constexpr std::string_view kSuffix = "_channel";
  for (const std::string& group : h5::list_links(h5::open_group(master, kDetector), false)) {
    if (group.ends_with(kSuffix)) names.push_back(group.substr(0, group.size() - kSuffix.size()));
  }
  std::ranges::stable_partition(names,
                                [](const std::string& name) { return name != "difference"; });
  return names;
}

bool holds_own_frames(const h5::Handle& master) {
  const std::size_t rank = h5::dimensions_of(h5::open_dataset(master, arina::kFrames)).size();
  return rank == 3 ? h5::open_group(master, arina::kDetectorGroup) ||
                         h5::open_dataset(master, kDetector + "saturation_value")
                   : rank == 4 && !list_channels(master).empty();
}

class DataFiles final : public JoinedStacks {
 public:
  DataFiles(const h5::Handle& master, const fs::path& path, double declared) {
    info_.files = {path};
    Index total = 0;
    for (const std::string& link : data_links(master)) {
      const std::string name = fmt::format("{}/{}", arina::kDataGroup, link);
      const auto [file, dataset] =
          h5::external_link(master, name, path).value_or(h5::ExternalLink{path, name});
      if (std::error_code absent; !fs::exists(file, absent)) {
        if (total > 0 && static_cast<double>(total) == declared) break;  // a spare link
        reject("The data file {} is missing.", file.string());
      }
      total += append({file, dataset}, total, kMaxScanSide * kMaxScanSide);
    }
    finish(std::array{total, info_.detector_shape.rows, info_.detector_shape.columns});
  }
};

// The one that the file shows by default, or else the first.
Index choose_channel(const h5::Handle& master, const std::vector<std::string>& channels) {
  const h5::Handle group = h5::open_group(master, arina::kDataGroup);
  const std::vector<std::string> slice =
      h5::read_texts(h5::Handle(H5Aopen(*group, "default_slice", H5P_DEFAULT)));
  const auto found = slice.size() == 4 ? std::ranges::find(channels, slice[1]) : channels.end();
  return found == channels.end() ? 0 : found - channels.begin();
}

void read_pixel_mask(const h5::Handle& dataset, FramesInfo& info) {
  if (!dataset) return;
  const Shape shape = info.detector_shape;
  std::vector<double> mask(shape.size());
  if (h5::dimensions_of(dataset) != std::vector{shape.rows, shape.columns} ||
      H5Dread(*dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, mask.data()) < 0) {
    info.warnings.emplace_back("The pixel mask does not fit the frames and was not used.");
    return;
  }
  for (const Index pixel : std::exchange(info.flagged_pixels, {})) mask[pixel] = 1;
  for (Index pixel = 0; pixel < shape.size(); ++pixel) {
    if (mask[pixel] != 0) info.flagged_pixels.push_back(pixel);
  }
}

void read_detector(const h5::Handle& master, const std::string& channel, FramesInfo& info) {
  const std::string own = kDetector + channel + "_channel/";
  for (const std::string& group : {own, arina::kDetectorGroup, kDetector})
    read_pixel_mask(h5::open_dataset(master, group + "pixel_mask"), info);
  for (const std::string& name : {arina::kDetectorGroup + "photon_energy",
                                  std::string("/entry/instrument/beam/incident_energy")}) {
    arina::take_energy(h5::read_number(master, name), info);
  }
  for (const std::string& group : {own, kDetector})
    arina::limit_counts(h5::read_number(master, group + "saturation_value"), info);
}

void read_sidecar(const fs::path& path, FramesInfo& info) {
  if (!h5::is_hdf5(path)) return;
  const h5::Handle file = h5::open_file(path);
  const h5::Handle group = h5::open_group(file, arina::kSidecarGroup);
  if (!group) return;
  info.files.push_back(path);
  const auto value = [&](const char* name) { return h5::read_attribute(group, name).value_or(0); };
  if (value("High Tension") > 0) info.voltage_kV = value("High Tension") / 1000;
  if (value("Pixel Size") > 0) {
    info.scan_step_A = 10 * value("Pixel Size");
    if (h5::read_attribute(group, "IsPixelSizeCalibrated") == 0) {
      info.step_doubt = fmt::format(
          "The file marks its scan step, {:.5g} angstroms, as not calibrated.", *info.scan_step_A);
    }
  }
  const double rows = value("NumPixelsY");
  const double columns = value("NumPixelsX");
  if (!(rows >= 1 && columns >= 1)) return;
  if (rows * columns == static_cast<double>(info.frame_count)) {
    info.scan_shape = Shape{static_cast<Index>(rows), static_cast<Index>(columns)};
  } else {
    info.warnings.push_back(
        fmt::format("The sidecar's scan shape, {:g} x {:g}, does not match the {} frames.", rows,
                    columns, info.frame_count));
  }
}

}  // namespace

std::optional<fs::path> find_arina_master(const fs::path& path) {
  const h5::Lock lock;
  const h5::Handle file = h5::open_file(path);
  if (!data_links(file).empty() || holds_own_frames(file)) return path;
  fs::path master = path.parent_path() /
                    (path.stem().string() + arina::kMasterSuffix + path.extension().string());
  if (h5::open_group(file, arina::kSidecarGroup) && h5::is_hdf5(master)) return master;
  return std::nullopt;
}

std::shared_ptr<Frames> open_arina(const fs::path& path, Index skipped) {
  const h5::Lock lock;
  const h5::Handle master = h5::open_file(path);
  const auto number = [&](const char* name) {
    return h5::read_number(master, arina::kDetectorGroup + name);
  };
  const double declared = number("nimages").value_or(0) * number("ntrigger").value_or(1);
  const std::vector<std::string> channels = list_channels(master);
  StackName own{path, arina::kFrames};
  if (!channels.empty() && h5::dimensions_of(h5::open_dataset(master, own.dataset)).size() == 4)
    own.channel = choose_channel(master, channels);
  std::shared_ptr<const Frames> frames = data_links(master).empty()
                                             ? open_stack(own)
                                             : std::make_shared<DataFiles>(master, path, declared);

  FramesInfo info = without_first(frames->info(), skipped);
  info.format = "arina";
  info.axes_are_known = true;
  if (const Index held = frames->info().frame_count; declared > static_cast<double>(held)) {
    info.warnings.push_back(
        fmt::format("The master file declares {:.0f} frames, but its data files hold only {}.",
                    declared, held));
  }
  const std::string channel = own.channel ? channels[*own.channel] : "";
  if (channels.size() > 1)
    info.warnings.push_back(
        fmt::format("Of the file's {} channels, {} is read.", channels.size(), channel));
  read_detector(master, channel, info);
  if (const auto name = arina::scan_name(path))
    read_sidecar(path.parent_path() / (*name + path.extension().string()), info);
  return describe_frames(std::move(frames), std::move(info));
}

}  // namespace assay::io
