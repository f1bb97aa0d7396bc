#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "assay/core/array.h"
#include "assay/core/execution.h"
#include "assay/core/frames.h"
#include "assay/core/record.h"

namespace assay::io {

struct LoadOptions {
  Index skip_frames = 0;  // at the start of a stack
  // These two say that the file is plain frames with no header. The type is such as "uint16" or
  // ">f4".
  std::optional<Shape> detector_shape = {};
  std::string element_type = {};
  Index memory_bytes = 0;  // of the job that will read the frames; 0 means what is free
};

// Opens a scan in any of the formats of docs/formats.md, judged by its contents. `dataset` picks
// one where an HDF5 or .npz file has several. `scan_shape` helps to tell a Merlin's flyback frames
// from the rest; other formats ignore it. No frame is read yet.
std::shared_ptr<Frames> load(const std::filesystem::path& path, const std::string& dataset = {},
                             std::optional<Shape> scan_shape = {}, const LoadOptions& options = {});

// Measures how far repeated scans of one field have drifted, and adds them in register. A scan that
// shows no clear match is taken not to have moved. Where a lattice matches at many offsets, the
// smallest is taken.
std::shared_ptr<const Frames> sum_scans(const std::vector<std::shared_ptr<const Frames>>& scans,
                                        std::optional<Shape> scan_shape = {},
                                        const Execution& execution = {});

// "dm", "mrc" or "zarr" for what only the Python package opens, and otherwise empty.
std::string python_format(const std::filesystem::path& path);

// What `save_result` wrote, in any format version so far. Its JSON has 0 and 1 for booleans, and
// no nulls.
PhaseRecord load_result(const std::filesystem::path& path);

// Likewise, what `save_reconstruction` wrote.
bool is_reconstruction(const std::filesystem::path& path);
PhaseRecord load_reconstruction(const std::filesystem::path& path);

// A .npy file of numbers under the name "", or an HDF5 file's datasets under their paths, with
// each member of a compound apart. Nothing for any other file.
std::optional<Arrays> load_arrays(const std::filesystem::path& path);

// UTF-8, gzipped or not, without any byte-order mark. There must be room to parse it in
// `memory_bytes`, or by default in what is free.
std::string load_text(const std::filesystem::path& path, Index memory_bytes = 0);

}  // namespace assay::io
