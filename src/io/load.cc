#include "assay/io/load.h"

#include "core/os/file.h"
#include "core/reject.h"
#include "io/hdf5/arrays.h"
#include "io/hdf5/h5.h"
#include "io/input_file.h"
#include "io/npy.h"
#include "io/scans/arina_layout.h"
#include "io/scans/formats.h"
#include "io/scans/merlin_frame.h"

namespace assay::io {

namespace {

std::shared_ptr<Frames> skip_frames(std::shared_ptr<Frames> frames, Index skipped) {
  if (skipped == 0) return frames;
  FramesInfo info = without_first(frames->info(), skipped);
  return describe_frames(std::move(frames), std::move(info));
}

std::shared_ptr<Frames> open_in_hdf5(const std::filesystem::path& path, const std::string& dataset,
                                     const LoadOptions& options) {
  const std::optional<std::filesystem::path> master = find_arina_master(path);
  if (master && (dataset.empty() || std::filesystem::path("/") / dataset == arina::kFrames))
    return open_arina(*master, options.skip_frames);
  auto events = dataset.empty() ? open_events(path) : nullptr;
  return skip_frames(events ? events : open_hdf5(path, dataset, options.memory_bytes),
                     options.skip_frames);
}

std::shared_ptr<Frames> open_any(const std::filesystem::path& path, const std::string& dataset,
                                 std::optional<Shape> scan_shape, const LoadOptions& options) {
  const std::string start = InputFile(path).peek(0, 64);
  const std::string extension = lower_extension(path);
  const bool hdf5 = !is_npy(path) && h5::is_hdf5(path);
  const bool npz = extension == ".npz" && start.starts_with("PK");
  const bool merlin = start.starts_with(merlin::kMagic) || start.starts_with("HDR,");
  const bool xml = extension == ".xml" || start.starts_with("<root");
  const bool plain = options.detector_shape || !options.element_type.empty();
  const auto skipping = [&](std::shared_ptr<Frames> frames) {
    return skip_frames(std::move(frames), options.skip_frames);
  };
  if (plain && (hdf5 || npz || merlin || xml || is_npy(path)))
    reject("{} describes itself, so it takes no detector shape or element type.", path.string());
  if (hdf5) return open_in_hdf5(path, dataset, options);
  if (npz) return skipping(open_npz(path, dataset, options.memory_bytes));
  if (!dataset.empty()) reject("{} is not an HDF5 file, so it has no datasets.", path.string());
  if (plain) return skipping(open_raw(path, options));
  if (is_npy(path)) return skipping(open_npy(path));
  if (merlin) return open_merlin(path, scan_shape, options.skip_frames);
  if (extension == ".raw") return skipping(open_empad_raw(path));
  if (xml) return skipping(open_empad_xml(path));
  if (start.starts_with("MATLAB"))
    reject("{} is an older MATLAB file; save it again with the option -v7.3.", path.string());
  reject(
      "{} is neither an HDF5 file nor a .npy file, nor a Merlin's or an EMPAD's. If it is plain "
      "frames, give --detector-shape and --element-type.",
      path.string());
}

}  // namespace

std::string python_format(const std::filesystem::path& path) {
  std::error_code error;
  for (const char* name : {"zarr.json", ".zarray", ".zgroup"}) {
    if (std::filesystem::exists(path / name, error)) return "zarr";
  }
  if (!std::filesystem::is_regular_file(path, error) || !os::may_read(path)) return {};
  const std::string extension = lower_extension(path);
  if (extension == ".dm3" || extension == ".dm4") return "dm";
  if (extension == ".mrc" || extension == ".mrcs") return "mrc";
  const bool zipped = InputFile(path).peek(0, 4) == "PK\3\4";
  return zipped && extension != ".npz" ? "zarr" : "";
}

std::shared_ptr<Frames> load(const std::filesystem::path& path, const std::string& dataset,
                             std::optional<Shape> scan_shape, const LoadOptions& options) {
  if (const std::string format = python_format(path); !format.empty()) {
    reject("{} opens only from Python: install {}, then call assay.ssb.SSB with its path.",
           path.string(), format == "zarr" ? "zarr" : "rosettasciio");
  }
  require_regular_file(path);
  if (std::filesystem::file_size(path) == 0) reject("The file {} is empty.", path.string());

  std::shared_ptr<Frames> frames = open_any(path, dataset, scan_shape, options);
  const Index lost = frames->info().lost_frames.size();
  if (lost == 0 || frames->info().format == "merlin") return frames;  // which says more
  FramesInfo info = frames->info();
  warn_of_lost_frames(info);
  return describe_frames(std::move(frames), std::move(info));
}

std::optional<Arrays> load_arrays(const std::filesystem::path& path) {
  if (!is_npy(path))
    return h5::is_hdf5(path) ? std::optional(read_hdf5_arrays(path)) : std::nullopt;
  auto array = read_npy_array(path);
  if (!array) return std::nullopt;
  Arrays arrays;
  arrays[""] = std::move(*array);
  return arrays;
}

}  // namespace assay::io
