#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "assay/core/frames.h"
#include "assay/io/load.h"
#include "io/npy.h"

namespace assay::io {

// The frames of `source` under another description. If that counts fewer, they are the last ones.
std::shared_ptr<Frames> describe_frames(std::shared_ptr<const Frames> source, FramesInfo info);
FramesInfo without_first(FramesInfo info, Index skipped);
void warn_of_lost_frames(FramesInfo& info);
void require_frames_left(Index frames, Index skipped);

// An array that lies in the file as `header` says.
std::shared_ptr<Frames> open_array(const std::filesystem::path& path, const NpyHeader& header,
                                   std::string format, std::string dataset = {});
std::shared_ptr<Frames> open_npy(const std::filesystem::path& path);
std::shared_ptr<Frames> open_npz(const std::filesystem::path& path, const std::string& dataset,
                                 Index memory_bytes);
std::shared_ptr<Frames> open_raw(const std::filesystem::path& path, const LoadOptions& options);

// The master file, if `path` is one or is the scan software's sidecar to one.
std::optional<std::filesystem::path> find_arina_master(const std::filesystem::path& path);
std::shared_ptr<Frames> open_arina(const std::filesystem::path& path, Index skipped);

std::shared_ptr<Frames> open_hdf5(const std::filesystem::path& path, const std::string& dataset,
                                  Index memory_bytes);
// Returns the axes, in their stored order, and sets the rest.
std::vector<Axis> read_hdf5_calibration(FramesInfo& info);

// Null unless the HDF5 file holds stempy's counted electrons.
std::shared_ptr<Frames> open_events(const std::filesystem::path& path);

// From a .mib or a .hdr file.
std::shared_ptr<Frames> open_merlin(const std::filesystem::path& path,
                                    std::optional<Shape> scan_shape, Index skipped = 0);

std::shared_ptr<Frames> open_empad_xml(const std::filesystem::path& path);
std::shared_ptr<Frames> open_empad_raw(const std::filesystem::path& path);

}  // namespace assay::io
