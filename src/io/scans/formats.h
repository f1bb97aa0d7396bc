#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "assay/core/frames.h"

namespace assay::io {

std::shared_ptr<Frames> open_npy(const std::filesystem::path& path);

// The master file, if `path` is one or is the scan software's sidecar to one.
std::optional<std::filesystem::path> find_arina_master(const std::filesystem::path& path);
std::shared_ptr<Frames> open_arina(const std::filesystem::path& master);

std::shared_ptr<Frames> open_hdf5(const std::filesystem::path& path, const std::string& dataset);
void read_hdf5_calibration(FramesInfo& info);

// Null unless the HDF5 file holds stempy's counted electrons.
std::shared_ptr<Frames> open_events(const std::filesystem::path& path);

// From a .mib or a .hdr file.
std::shared_ptr<Frames> open_merlin(const std::filesystem::path& path,
                                    std::optional<Shape> scan_shape);

std::shared_ptr<Frames> open_empad_xml(const std::filesystem::path& path);
std::shared_ptr<Frames> open_empad_raw(const std::filesystem::path& path);

}  // namespace assay::io
