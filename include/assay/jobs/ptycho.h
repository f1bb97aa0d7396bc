#pragma once

#include <exception>

#include "assay/jobs/joint.h"
#include "assay/jobs/ssb.h"

// Multislice ptychography from file to file, as the command and a series do it.
namespace assay::jobs {

struct PtychoJob {
  SsbJob start;  // how the scan is read and first fitted; its options for an image are not used
  ptycho::Options options = {};
  // Whether to continue the result that is at the output, if one is. A series always does, for a
  // result of the same files and options.
  bool resume = false;
};

struct PtychoOutcome {
  ptycho::Result result;
  io::ResultPaths paths;
  bool skipped = false;  // whether the result was there already
  // What the progress callback threw, if it did. The unfinished result was saved all the same.
  std::exception_ptr interruption = {};
};

PtychoOutcome run(const PtychoJob& job, const std::shared_ptr<const Frames>& frames,
                  const std::filesystem::path& output);

// The HDF5 file, the TIFFs, the PNG and the report.
io::ResultPaths save_result(const std::filesystem::path& path, const ptycho::Result& result,
                            std::span<const std::filesystem::path> inputs = {}, bool force = false);
ptycho::Result load_reconstruction(const std::filesystem::path& path);

std::vector<std::pair<std::string, std::string>> summarize(const ptycho::Result& result);
std::string report_html(const ptycho::Result& result);

// The black and the white of a scale that suits every slice.
std::array<double, 2> range_of_slices(const ptycho::Result& result);

}  // namespace assay::jobs
