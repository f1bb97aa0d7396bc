#include "assay/io/load.h"

#include "core/os/file.h"
#include "core/reject.h"
#include "io/hdf5/arrays.h"
#include "io/hdf5/h5.h"
#include "io/input_file.h"
#include "io/npy.h"
#include "io/scans/formats.h"
#include "io/scans/merlin_frame.h"

namespace assay::io {

namespace {

std::shared_ptr<Frames> open_other(const std::filesystem::path& path,
                                   std::optional<Shape> scan_shape) {
  if (is_npy(path)) return open_npy(path);
  const std::string start = InputFile(path).peek(0, 64);
  const std::string extension = lower_extension(path);
  if (start.starts_with(merlin::kMagic) || start.starts_with("HDR,"))
    return open_merlin(path, scan_shape);
  if (extension == ".raw") return open_empad_raw(path);
  if (extension == ".xml" || start.starts_with("<root")) return open_empad_xml(path);
  if (start.starts_with("MATLAB"))
    reject("{} is an older MATLAB file; save it again with the option -v7.3.", path.string());
  reject("{} is neither an HDF5 file nor a .npy file, nor a Merlin's or an EMPAD's.",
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
                             std::optional<Shape> scan_shape) {
  if (const std::string format = python_format(path); !format.empty()) {
    reject("{} opens only from Python: install {}, then call assay.ssb.SSB with its path.",
           path.string(), format == "zarr" ? "zarr" : "rosettasciio");
  }
  require_regular_file(path);
  if (std::filesystem::file_size(path) == 0) reject("The file {} is empty.", path.string());

  if (is_npy(path) || !h5::is_hdf5(path)) {
    auto frames = open_other(path, scan_shape);
    if (!dataset.empty()) reject("{} is not an HDF5 file, so it has no datasets.", path.string());
    return frames;
  }
  if (dataset.empty()) {
    if (const auto master = find_arina_master(path)) return open_arina(*master);
    if (auto events = open_events(path)) return events;
  }
  return open_hdf5(path, dataset);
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
