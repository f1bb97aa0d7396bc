#include "assay/jobs/ptycho.h"

#include <chrono>

#include "assay/io/load.h"
#include "core/os/memory.h"
#include "jobs/ptycho/fields.h"
#include "jobs/scan_job.h"

namespace assay::jobs {
namespace {

namespace fs = std::filesystem;

// The result at `output`, if this job goes on from it.
std::optional<ptycho::Result> find_earlier(const PtychoJob& job, const fs::path& output,
                                           const std::string& identity, const FramesInfo& source) {
  if (job.resume && !job.start.in_series)
    return fs::exists(output) ? std::optional(load_reconstruction(output)) : std::nullopt;
  if (!job.start.in_series) return std::nullopt;
  std::optional<ptycho::Result> earlier;
  try {
    earlier = load_reconstruction(output);
  } catch (const InputError&) {
    return std::nullopt;
  }
  if (earlier->job == identity) return earlier;
  if (!job.start.force) keep_other_scans_result(output, earlier->source, source);
  return std::nullopt;
}

// Optics that are only passed on keep their rivals and their depth, which a refit would drop.
ssb::Fit first_fit(const ssb::SSB& engine, const SsbJob& job, const SsbJob& whole) {
  const ssb::SearchOptions& given = job.search;
  if (job.optics && job.what_to_refit() == ssb::Refit::none && !given.rotation_deg &&
      !given.transposed && given.aberrations.empty())
    return passed_on(job.optics->fit);
  return engine.find_aberrations(whole.search);
}

// Both engines' memory is given back before the files are made.
void reconstruct(const PtychoJob& job, SsbJob whole, const std::shared_ptr<const Frames>& frames,
                 std::optional<ptycho::Result> earlier, PtychoOutcome& outcome) {
  const auto began = std::chrono::steady_clock::now();
  if (Progress& progress = whole.settings.execution.progress) {
    progress = [&outcome, report = progress](std::string_view stage, double fraction) {
      try {
        report(stage, fraction);
      } catch (...) {
        outcome.interruption = std::current_exception();
        throw;
      }
    };
  }
  std::optional<ssb::SSB> engine = read_scan(whole, frames, outcome.paths.png);
  const auto scan = engine->scan();
  const ptycho::Start start =
      earlier ? ptycho::Start() : start_from(first_fit(*engine, job.start, whole));
  engine.reset();
  os::return_freed_memory();
  const double seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  ptycho::Options options = job.options;
  if (options.time_limit_s) options.time_limit_s = std::max(*options.time_limit_s - seconds, 0.0);
  ptycho::Reconstruction run = earlier ? ptycho::Reconstruction(scan, *earlier, options)
                                       : ptycho::Reconstruction(scan, start, options);
  earlier.reset();
  try {
    run.run();
  } catch (...) {
    if (!outcome.interruption) throw;
  }
  outcome.result = run.result();
  outcome.result.options = job.options;
  outcome.result.seconds["start"] += seconds;
}

}  // namespace

PtychoOutcome run(const PtychoJob& job, const std::shared_ptr<const Frames>& frames,
                  const fs::path& output) {
  const FramesInfo& source = frames->info();
  const SsbJob whole = complete(job.start, source);
  const std::vector<fs::path> inputs = inputs_of(whole, source);
  PtychoOutcome outcome{{}, io::plan_reconstruction(output, inputs, whole.force)};
  ptycho::validate(job.options, whole.settings.execution);
  ptycho::Options options = job.options;
  const std::string identity = fingerprint(whole, *frames, model_fields(options));
  std::optional<ptycho::Result> earlier = find_earlier(job, output, identity, source);
  outcome.skipped = whole.in_series && earlier && earlier->finished &&
                    earlier->options.passes == options.passes &&
                    earlier->options.resolution >= options.resolution;
  if (outcome.skipped) {
    outcome.result = std::move(*earlier);
    const io::ResultPaths& paths = outcome.paths;
    if (fs::exists(paths.tiff) && fs::exists(paths.slices) && fs::exists(paths.png) &&
        fs::exists(paths.html()))
      return outcome;
  } else {
    ssb::validate(source, whole.settings, whole.search, 1);
    reconstruct(job, whole, frames, std::move(earlier), outcome);
    outcome.result.job = identity;
    os::return_freed_memory();
  }
  save_result(output, outcome.result, inputs, whole.force);
  return outcome;
}

io::ResultPaths save_result(const fs::path& path, const ptycho::Result& result,
                            std::span<const fs::path> inputs, bool force) {
  const std::string html = report_html(result);
  return io::save_reconstruction(path, result.record(), result.slice_thickness_nm, inputs, html,
                                 force);
}

ptycho::Result load_reconstruction(const fs::path& path) {
  return ptycho::Result::from_record(io::load_reconstruction(path));
}

}  // namespace assay::jobs
