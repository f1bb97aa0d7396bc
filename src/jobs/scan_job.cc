#include "jobs/scan_job.h"

#include <algorithm>

#include "assay/io/load.h"
#include "assay/jobs/ptycho.h"
#include "core/reject.h"

namespace assay::jobs {

namespace fs = std::filesystem;

void SsbJob::take_optics_from(const fs::path& result) {
  optics = std::make_shared<ssb::Result>(io::is_reconstruction(result)
                                             ? as_earlier(load_reconstruction(result))
                                             : load_result(result));
  other_inputs.push_back(result);
}

SsbJob complete(const SsbJob& job, const FramesInfo& source) {
  SsbJob whole = job;
  if (job.optics) {
    whole.settings = ssb::reuse_calibration(*job.optics, source, job.settings);
    whole.search = ssb::reuse_optics(job.optics->fit, job.what_to_refit(), job.search);
  }
  return whole;
}

std::vector<fs::path> inputs_of(const SsbJob& job, const FramesInfo& source) {
  std::vector<fs::path> inputs = source.files;
  inputs.insert(inputs.end(), job.other_inputs.begin(), job.other_inputs.end());
  return inputs;
}

void keep_other_scans_result(const fs::path& output, const FramesInfo& earlier,
                             const FramesInfo& source) {
  if (earlier.files.empty()) return;
  const fs::path& other = earlier.files[0];
  std::error_code absent;
  const auto same = [&](const fs::path& file) { return fs::equivalent(file, other, absent); };
  if (fs::exists(other, absent) && std::ranges::none_of(source.files, same))
    reject("{} is the result of {}, so it will not be replaced.", output.string(), other.string());
}

ssb::SSB read_scan(const SsbJob& job, const std::shared_ptr<const Frames>& frames, fs::path png) {
  try {
    return {frames, job.settings};
  } catch (const ssb::NoDiskError& error) {
    png.replace_filename(png.stem().string() + "_mean_pattern.png");
    const std::string cause = error.what();
    try {
      io::save_picture(png, error.mean_pattern(), inputs_of(job, frames->info()), job.force);
    } catch (const InputError& refusal) {
      reject("{} The mean pattern was not saved: {}", cause, refusal.what());
    }
    reject("{} For the mean pattern, see {}.", cause, png.string());
  }
}

}  // namespace assay::jobs
