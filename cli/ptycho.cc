#include <fmt/format.h>

#include "commands.h"
#include "jobs/ptycho/fields.h"
#include "scan_request.h"
#include "terminal.h"

namespace assay::cli {
namespace {

struct PtychoRequest {
  ScanRequest scans;
  jobs::PtychoJob job;
};

Fields ptycho_options(PtychoRequest& request) {
  return request.scans.options(fields_of(request.job), request.job.start);
}

void run_ptycho(PtychoRequest& request) {
  const jobs::PtychoJob& given = request.job;
  ptycho::validate(given.options, given.start.settings.execution);
  request.scans.run(
      given.start, [&](const jobs::SsbJob& start, const std::shared_ptr<const Frames>& frames,
                       const std::string& output) {
        const auto [result, paths, skipped, interruption] =
            jobs::run(jobs::PtychoJob{start, given.options, given.resume}, frames, output);
        return Told{result.json(),
                    jobs::summarize(result),
                    fmt::format("{:.1f} nm thick, misfit {:.3f}{}", result.thickness_nm,
                                result.misfit, result.finished ? "" : ", unfinished"),
                    result.warnings,
                    paths,
                    fmt::format("{}, threads: {}", result.backend, result.threads),
                    jobs::as_earlier(result).fit.trusted_order,
                    skipped};
      });
  stop_if_asked();
}

}  // namespace

Command ptycho_command() {
  return make_command("ptycho", "Reconstruct a 4D-STEM scan in depth, by multislice ptychography.",
                      ptycho_options, run_ptycho);
}

}  // namespace assay::cli
