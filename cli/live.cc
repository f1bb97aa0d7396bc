#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "core/reject.h"
#include "jobs/describe.h"
#include "page_request.h"
#include "report/text.h"

namespace assay::cli {
namespace {

struct LiveRequest {
  std::string folder;
  live::LiveJob job;
  live::PageOptions page;
  bool view = true;
  bool json = false;
};

Fields live_options(LiveRequest& request) {
  live::LiveJob& job = request.job;
  return join({{declare(job.source,
                        {.meaning = "dectris://HOST:PORT, merlin://HOST:PORT, or a folder to watch",
                         .usage = "source SOURCE",
                         .required = true}),
                declare(request.folder, {.meaning = "The folder for the results",
                                         .usage = "-o,--output FOLDER",
                                         .required = true}),
                option(job.scans, "--scans N", "End after this many scans; by default, at Ctrl-C"),
                option(job.keep_frames, "--keep-frames,!--no-keep-frames",
                       "Whether to save a stream's frames; by default, only those from a Dectris"),
                option(request.view, "--no-view", "Serve the page, or make the running image")},
               page_options(job.recipe, request.page),
               {json_switch(request.json)}});
}

std::array<std::pair<const char*, Index>, 4> name_counts(const live::FrameCounts& counts) {
  return {{{"lost", counts.lost},
           {"late", counts.late},
           {"repeated", counts.repeated},
           {"malformed", counts.malformed}}};
}

std::string entry_of(const live::Finished& finished) {
  nlohmann::ordered_json entry{{"input", finished.input}, {"output", finished.output.string()}};
  for (const auto& [name, count] : name_counts(finished.frames))
    entry[fmt::format("frames_{}", name)] = count;
  if (finished.outcome) {
    entry["skipped"] = finished.outcome->skipped;
    entry.update(nlohmann::ordered_json::parse(finished.outcome->result.json()));
  } else {
    entry["error"] = finished.error;
  }
  return entry.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

std::string line_of(const live::Finished& finished) {
  if (!finished.outcome) return "failed";
  const ssb::Fit& fit = finished.outcome->result.fit;
  const auto shown = [&](const char* name, double sign) {
    return jobs::with_error(sign * fit.aberrations[name], jobs::error_of(fit.errors, name));
  };
  return fmt::format("{}, {} {}",
                     fit.trusted_order == 0 ? "no signal"
                                            : fmt::format("defocus {} nm, astigmatism {} nm",
                                                          shown("C10_nm", -1), shown("C12_nm", 1)),
                     finished.outcome->skipped ? "already in" : "saved as",
                     finished.output.string());
}

void report_faults(const std::string& name, const live::Finished& finished) {
  std::vector<std::string> faults;
  for (const auto& [what, count] : name_counts(finished.frames)) {
    if (count > 0) faults.push_back(fmt::format("{} {}", count, what));
  }
  if (!faults.empty()) print_warning(fmt::format("{}: Frames: {}.", name, fmt::join(faults, ", ")));
  if (!finished.outcome) return print_note(fmt::format("{}: {}", name, finished.error));
  for (const std::string& warning : finished.outcome->result.warnings)
    print_warning(fmt::format("{}: {}", name, warning));
}

void run_live(LiveRequest& request) {
  live::LiveJob& job = request.job;
  settle_options(job.recipe.job, job.recipe.loading);
  job.folder = request.folder;
  job.page = request.view ? std::optional(request.page) : std::nullopt;
  std::vector<std::string> entries;
  Index scans = 0;
  Index failures = 0;
  live::run(job, observe_in_terminal(), [&](const live::Finished& finished) {
    const std::string name = finished.output.stem().string();
    ++scans;
    failures += finished.outcome ? 0 : 1;
    report_faults(name, finished);
    if (request.json) return entries.push_back(entry_of(finished));
    print_result(report::printable(fmt::format("{}: {}", name, line_of(finished))) + "\n");
  });
  if (request.json)
    print_result(fmt::format("{{\"results\": [\n{}\n]}}\n", fmt::join(entries, ",\n")));
  if (failures > 0) reject("{} of {} scans failed.", failures, scans);
}

}  // namespace

Command live_command() {
  return make_command(
      "live",
      "Show the corrected image and the aberrations while scans are recorded, and save each.",
      live_options, run_live);
}

}  // namespace assay::cli
