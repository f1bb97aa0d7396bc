#include "assay/jobs/ssb.h"

#include <algorithm>

#include "assay/io/load.h"
#include "core/reject.h"
#include "jobs/ssb/fields.h"

namespace assay::jobs {
namespace {

namespace fs = std::filesystem;

std::optional<ssb::Result> find_finished(const fs::path& output, const std::string& job,
                                         const FramesInfo& source, bool force) {
  ssb::Result earlier;
  try {
    earlier = load_result(output);
  } catch (const InputError&) {
    return std::nullopt;
  }
  if (earlier.job == job) return earlier;
  if (force || earlier.source.files.empty()) return std::nullopt;
  const fs::path& other = earlier.source.files[0];
  std::error_code absent;
  const auto same = [&](const fs::path& file) { return fs::equivalent(file, other, absent); };
  if (fs::exists(other, absent) && std::ranges::none_of(source.files, same))
    reject("{} is the result of {}, so it will not be replaced.", output.string(), other.string());
  return std::nullopt;
}

ssb::SSB read_scan(const SsbJob& job, const std::shared_ptr<const Frames>& frames, fs::path picture,
                   std::span<const fs::path> inputs) {
  try {
    return {frames, job.settings};
  } catch (const ssb::NoDiskError& error) {
    picture.replace_filename(picture.stem().string() + "_mean_pattern.png");
    const std::string cause = error.what();
    try {
      io::save_picture(picture, error.mean_pattern(), inputs, job.force);
    } catch (const InputError& refusal) {
      reject("{} The mean pattern was not saved: {}", cause, refusal.what());
    }
    reject("{} For the mean pattern, see {}.", cause, picture.string());
  }
}

// The engine's memory is given back before the files are made.
ssb::Result reconstruct(const SsbJob& job, const std::shared_ptr<const Frames>& frames,
                        const fs::path& picture, std::span<const fs::path> inputs) {
  const ssb::SSB engine = read_scan(job, frames, picture, inputs);
  return engine.reconstruct(engine.find_aberrations(job.search), job.upsampling_factor, job.image);
}

}  // namespace

void SsbJob::take_optics_from(const fs::path& result) {
  optics = std::make_shared<ssb::Result>(load_result(result));
  other_inputs.push_back(result);
}

SsbOutcome run(const SsbJob& job, const std::shared_ptr<const Frames>& frames,
               const fs::path& output) {
  const FramesInfo& source = frames->info();
  SsbJob whole = job;
  if (job.optics) {
    whole.settings = ssb::reuse_calibration(*job.optics, source, job.settings);
    whole.search = ssb::reuse_optics(job.optics->fit, job.what_to_refit(), job.search);
  }
  std::vector<fs::path> inputs = source.files;
  inputs.insert(inputs.end(), job.other_inputs.begin(), job.other_inputs.end());
  const io::ResultPaths paths = io::plan_result(output, inputs, job.force);
  const std::string identity = fingerprint(whole, *frames);
  if (auto finished =
          job.in_series ? find_finished(output, identity, source, job.force) : std::nullopt) {
    if (!fs::exists(paths.tiff) || !fs::exists(paths.png) || !fs::exists(paths.html()))
      save_result(output, *finished, inputs, job.force);
    return {std::move(*finished), paths, true};
  }
  ssb::validate(source, whole.settings, whole.search, whole.upsampling_factor, whole.image);
  ssb::Result result = reconstruct(whole, frames, paths.png, inputs);
  result.job = identity;
  if (const Progress& progress = job.settings.execution.progress) progress("save", 0);
  save_result(output, result, inputs, job.force);
  return {std::move(result), paths};
}

io::ResultPaths save_result(const fs::path& path, const ssb::Result& result,
                            std::span<const fs::path> inputs, bool force) {
  const std::string html = report_html(result);
  return io::save_result(path, result.record(), inputs, html, force);
}

ssb::Result load_result(const fs::path& path) {
  return ssb::Result::from_record(io::load_result(path));
}

}  // namespace assay::jobs
