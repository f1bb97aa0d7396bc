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
  // An earlier result, to take what is not given from.
  std::shared_ptr<const ssb::Result> optics = {};
  // By default, optics that are given are kept, and without any the scan gets a full fit.
  std::optional<ssb::Refit> refit = {};
  std::vector<std::filesystem::path> other_inputs = {};  // never overwritten, like the scan's files
  // A result of the same files and options is kept, and one of another scan is never replaced.
  bool in_series = false;
  bool force = false;  // as in assay/io/save.h

  // Of `assay ssb` or of `assay ptycho`.
  void take_optics_from(const std::filesystem::path& result);
  [[nodiscard]] ssb::Refit what_to_refit() const {
    return refit.value_or(optics ? ssb::Refit::none : ssb::Refit::full);
  }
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

// One job for many scans, with their results in a folder. It says what to run, and the caller
// chooses where.
class Series {
 public:
  // Makes the folder, after refusing what would make every scan fail.
  Series(SsbJob job, std::span<const std::filesystem::path> inputs,
         const std::filesystem::path& folder);

  [[nodiscard]] const std::vector<std::filesystem::path>& outputs() const { return outputs_; }

  // For scans that are not known beforehand. Returns the new scan's place.
  std::size_t add(std::filesystem::path output) {
    outputs_.push_back(std::move(output));
    return outputs_.size() - 1;
  }

  // The job for the next scan.
  [[nodiscard]] SsbJob job() const;

  // Optics that are not given come from the first scan with a signal. Until one is noted, the scans
  // must run in turn.
  [[nodiscard]] bool awaits_optics() const;
  void note_finished(std::size_t scan, int trusted_order);
  [[nodiscard]] const std::optional<std::filesystem::path>& found_optics() const {
    return found_optics_;
  }

 private:
  SsbJob job_;
  std::vector<std::filesystem::path> outputs_;
  std::optional<std::filesystem::path> found_optics_;
};

// The HDF5 file, the TIFF, the PNG and the report.
io::ResultPaths save_result(const std::filesystem::path& path, const ssb::Result& result,
                            std::span<const std::filesystem::path> inputs = {}, bool force = false);
ssb::Result load_result(const std::filesystem::path& path);

// What was found, as labels and values.
std::vector<std::pair<std::string, std::string>> summarize(const ssb::Result& result);

// One self-contained page.
std::string report_html(const ssb::Result& result);

}  // namespace assay::jobs
