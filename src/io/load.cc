#include "assay/io/load.h"

#include <unistd.h>

#include "core/reject.h"
#include "io/formats.h"
#include "io/h5.h"

namespace assay::io {

std::shared_ptr<Frames> load(const std::filesystem::path& path, const std::string& dataset) {
  std::error_code error;
  const auto status = std::filesystem::status(path, error);
  if (status.type() == std::filesystem::file_type::not_found) {
    reject("The file {} does not exist.", path.string());
  }
  if (error) reject("Cannot read {}: {}.", path.string(), error.message());
  if (std::filesystem::is_directory(status)) reject("{} is a folder, not a file.", path.string());
  if (!std::filesystem::is_regular_file(status)) reject("{} is not a regular file.", path.string());
  if (access(path.c_str(), R_OK) != 0) reject("There is no permission to read {}.", path.string());
  if (std::filesystem::file_size(path) == 0) reject("The file {} is empty.", path.string());

  if (is_npy(path)) {
    if (!dataset.empty()) reject("{} is a .npy file, which has no datasets.", path.string());
    return open_npy(path);
  }
  if (!h5::is_hdf5(path)) reject("{} is neither an HDF5 file nor a .npy file.", path.string());
  if (dataset.empty()) {
    if (const auto master = find_arina_master(path)) return open_arina(*master);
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
