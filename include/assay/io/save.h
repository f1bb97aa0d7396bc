#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "assay/core/execution.h"
#include "assay/core/frames.h"
#include "assay/core/record.h"

// Every file appears whole or not at all, and an earlier file of that name survives a failure. Only
// an earlier output of the same kind is replaced, and not if it is write-protected. `force` lifts
// that, but an input is never replaced.
namespace assay::io {

inline constexpr int kResultFormatVersion = 1;
inline constexpr int kReconstructionFormatVersion = 1;
inline constexpr Index kFramesPerArinaFile = 10000;

struct ResultPaths {
  std::filesystem::path hdf5;
  std::filesystem::path tiff;
  std::filesystem::path png;
  std::filesystem::path slices = {};  // of a multislice reconstruction

  [[nodiscard]] std::filesystem::path html() const {
    return std::filesystem::path(png).replace_extension(".html");
  }
};

// The files of a result saved as `path`. Throws unless each can and may be written.
ResultPaths plan_result(const std::filesystem::path& path,
                        std::span<const std::filesystem::path> inputs = {}, bool force = false);

// Writes the HDF5 result, and beside it a calibrated TIFF, a figure as a PNG, and any `html`.
ResultPaths save_result(const std::filesystem::path& path, const PhaseRecord& record,
                        std::span<const std::filesystem::path> inputs = {},
                        std::string_view html = {}, bool force = false);

// The same for a multislice reconstruction, whose array "slices" also becomes a TIFF stack. Neither
// kind replaces the other.
ResultPaths plan_reconstruction(const std::filesystem::path& path,
                                std::span<const std::filesystem::path> inputs = {},
                                bool force = false);
ResultPaths save_reconstruction(const std::filesystem::path& path, PhaseRecord record,
                                double slice_thickness_nm,
                                std::span<const std::filesystem::path> inputs = {},
                                std::string_view html = {}, bool force = false);

// A greyscale PNG for looking at.
void save_picture(const std::filesystem::path& path, const Image<float>& image,
                  std::span<const std::filesystem::path> inputs = {}, bool force = false);

void save_npy(const std::filesystem::path& path, const Frames& frames,
              const Execution& execution = {}, bool force = false);

// Writes NAME_master.h5, its data files and, if the scan shape is known, the sidecar NAME.h5.
void save_arina(const std::filesystem::path& master, const Frames& frames,
                const Execution& execution = {}, Index frames_per_file = kFramesPerArinaFile,
                bool force = false);

}  // namespace assay::io
