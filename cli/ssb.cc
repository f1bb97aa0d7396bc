#include <fmt/format.h>

#include "commands.h"
#include "jobs/ssb/fields.h"
#include "scan_request.h"

namespace assay::cli {
namespace {

struct SsbRequest {
  ScanRequest scans;
  jobs::SsbJob job;
};

Fields ssb_options(SsbRequest& request) {
  return request.scans.options(fields_of(request.job), request.job);
}

Told image_scan(const jobs::SsbJob& job, const std::shared_ptr<const Frames>& frames,
                const std::string& output) {
  const auto [result, paths, skipped] = jobs::run(job, frames, output);
  const ssb::Fit& fit = result.fit;
  return {result.json(),
          jobs::summarize(result),
          fmt::format("defocus {:.2f} nm, trusted order {}", 0 - fit.aberrations["C10_nm"],
                      fit.trusted_order),
          result.warnings,
          paths,
          fmt::format("{}, threads: {}", result.backend, result.threads),
          fit.trusted_order,
          skipped};
}

void run_ssb(SsbRequest& request) { request.scans.run(request.job, image_scan); }

}  // namespace

Command ssb_command() {
  return make_command("ssb",
                      "Find a 4D-STEM scan's aberrations and make its corrected phase image.",
                      ssb_options, run_ssb);
}

}  // namespace assay::cli
