#include "assay/jobs/ssb.h"

#include "assay/io/load.h"
#include "assay/jobs/joint.h"
#include "jobs/scan_job.h"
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
  if (!force) keep_other_scans_result(output, earlier.source, source);
  return std::nullopt;
}

// The engine's memory is given back before the files are made.
ssb::Result reconstruct(const SsbJob& job, const std::shared_ptr<const Frames>& frames,
                        const fs::path& png) {
  const ssb::SSB engine = read_scan(job, frames, png);
  return engine.reconstruct(settle_rivals(engine, engine.find_aberrations(job.search)),
                            job.upsampling_factor, job.image);
}

}  // namespace

SsbOutcome run(const SsbJob& job, const std::shared_ptr<const Frames>& frames,
               const fs::path& output) {
  const FramesInfo& source = frames->info();
  const SsbJob whole = complete(job, source);
  const std::vector<fs::path> inputs = inputs_of(job, source);
  const io::ResultPaths paths = io::plan_result(output, inputs, job.force);
  const std::string identity = fingerprint(whole, *frames);
  if (auto finished =
          job.in_series ? find_finished(output, identity, source, job.force) : std::nullopt) {
    if (!fs::exists(paths.tiff) || !fs::exists(paths.png) || !fs::exists(paths.html()))
      save_result(output, *finished, inputs, job.force);
    return {std::move(*finished), paths, true};
  }
  ssb::validate(source, whole.settings, whole.search, whole.upsampling_factor, whole.image);
  ssb::Result result = reconstruct(whole, frames, paths.png);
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
