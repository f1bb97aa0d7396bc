#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "assay/core/execution.h"
#include "assay/core/frames.h"
#include "assay/core/record.h"

// Every file appears whole or not at all, and an earlier file of that name survives a failure.
namespace assay::io {

inline constexpr int kResultFormatVersion = 1;

struct ResultPaths {
  std::filesystem::path hdf5;
  std::filesystem::path tiff;
  std::filesystem::path png;

  [[nodiscard]] std::filesystem::path html() const {
    return std::filesystem::path(png).replace_extension(".html");
  }
};

// Throws unless `output` can be written and is none of `inputs`.
void check_output(const std::filesystem::path& output,
                  std::span<const std::filesystem::path> inputs = {});

// The files of a result saved as `path`, each checked as above. An HDF5 or .npy file that is
// not itself a result is never replaced.
ResultPaths plan_result(const std::filesystem::path& path,
                        std::span<const std::filesystem::path> inputs = {});

// Writes the HDF5 result, and beside it a calibrated TIFF, a PNG with a scale bar, and any `html`.
ResultPaths save_result(const std::filesystem::path& path, const PhaseRecord& record,
                        std::span<const std::filesystem::path> inputs = {},
                        std::string_view html = {});

// A greyscale PNG for looking at.
void save_picture(const std::filesystem::path& path, const Image<float>& image);

void save_text(const std::filesystem::path& path, std::string_view text);

void save_npy(const std::filesystem::path& path, const Frames& frames,
              const Execution& execution = {});

// Writes NAME_master.h5, its data files and, if the scan shape is known, the sidecar NAME.h5.
void save_arina(const std::filesystem::path& master, const Frames& frames,
                const Execution& execution = {}, Index frames_per_file = 10000);

}  // namespace assay::io
