#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "assay/io/save.h"
#include "assay/ssb/ssb.h"

// SSB from file to file, as the command and a series do it.
namespace assay::jobs {

struct SsbJob {
  ssb::Settings settings;
  ssb::SearchOptions search = {};
  std::optional<int> upsampling_factor = {};
  ssb::ImageOptions image = {};
  std::shared_ptr<const ssb::Result> optics =
      {};  // an earlier result, to take what is not given from
  ssb::Refit refit = ssb::Refit::none;
  std::vector<std::filesystem::path> other_inputs = {};  // never overwritten, like the scan's files
  // A result of the same files and options is kept, and one of another scan is never replaced.
  bool in_series = false;
};

struct SsbOutcome {
  ssb::Result result;
  io::ResultPaths paths;
  bool skipped = false;  // whether the result was there already
};

// Where no disk is found, the error names a picture of the mean pattern that is left beside
// `output`.
SsbOutcome run(const SsbJob& job, const std::shared_ptr<const Frames>& frames,
               const std::filesystem::path& output);

// A file in `folder` for each input: its name, after as many of its folders as tell it from the
// rest.
std::vector<std::filesystem::path> name_results(std::span<const std::filesystem::path> inputs,
                                                const std::filesystem::path& folder);

// The HDF5 file, the TIFF, the PNG and the report.
io::ResultPaths save_result(const std::filesystem::path& path, const ssb::Result& result,
                            std::span<const std::filesystem::path> inputs = {});
ssb::Result load_result(const std::filesystem::path& path);

// What was found, as labels and values.
std::vector<std::pair<std::string, std::string>> summarize(const ssb::Result& result);

// One self-contained page.
std::string report_html(const ssb::Result& result);

}  // namespace assay::jobs
