#include "assay/jobs/ssb.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "assay/io/load.h"
#include "assay/io/table.h"
#include "commands.h"
#include "core/reject.h"
#include "io/fields.h"
#include "jobs/ssb/fields.h"
#include "print_json.h"
#include "report/text.h"
#include "terminal.h"

namespace assay::cli {
namespace {

struct SsbRequest {
  std::vector<std::string> inputs;
  std::string output;
  std::string dataset;
  io::LoadOptions loading;
  bool sum = false;
  bool json = false;
  jobs::SsbJob job;

  [[nodiscard]] std::shared_ptr<const Frames> open(const std::filesystem::path& scan) const {
    return io::load(scan, dataset, job.settings.scan_shape, loading);
  }
};

// On the command line an image is the name of a table, which is then one of the job's inputs.
Field from_file(const Field& image, jobs::SsbJob& job) {
  return {image.about, ValueKind::text, [] { return Value(); },
          [image, &job](const Value& value) {
            const std::string& path = std::get<std::string>(value);
            const io::Table table = io::load_table(path, {.empty_rows = io::EmptyRows::skip});
            image.set(std::make_shared<Image<float>>(table.select(table.data_columns())));
            job.other_inputs.emplace_back(path);
          }};
}

Fields ssb_options(SsbRequest& request) {
  Fields job = fields_of(request.job);
  for (Field& field : job) {
    if (field.kind == ValueKind::image) field = from_file(field, request.job);
  }
  return join(
      {{declare(
            request.inputs,
            {.meaning = "A scan: Dectris, Merlin, EMPAD, stempy, other HDF5, .npy, .npz or .raw",
             .usage = "input FILE",
             .required = true}),
        declare(request.output,
                {.meaning = "The result, with its pictures and report beside it; for several "
                            "scans, a folder",
                 .usage = "-o,--output RESULT.h5",
                 .required = true}),
        option(request.dataset, "--dataset PATH", "The dataset, if there are several"),
        option(request.sum, "--sum",
               "Register and add the inputs, which are repeated scans of one field")},
       fields_of(request.loading),
       job,
       {json_switch(request.json)}});
}

void run_single(const SsbRequest& request) {
  const auto start = std::chrono::steady_clock::now();
  if (!request.job.optics && request.job.what_to_refit() != ssb::Refit::full)
    reject("--refit needs --optics, or a series of scans.");
  std::vector<std::shared_ptr<const Frames>> scans;
  for (const std::string& path : request.inputs) scans.push_back(request.open(path));
  const auto [result, paths, skipped] =
      jobs::run(request.job, io::sum_scans(scans, request.job.settings.scan_shape), request.output);

  clear_progress();
  for (const std::string& warning : result.warnings) print_warning(warning);
  if (request.json) return print_result(result.json() + "\n");
  for (const auto& [label, value] : jobs::summarize(result)) print_row(label, value);
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  print_row("Time", fmt::format("{:.2f} s on {}, threads: {}", seconds.count(), result.backend,
                                result.threads));
  print_row("Saved", fmt::format("{}, {}, {}, {}", paths.hdf5.string(), paths.tiff.string(),
                                 paths.png.string(), paths.html().string()));
}

void run_series(const SsbRequest& request) {
  using Json = nlohmann::ordered_json;
  const std::vector<std::filesystem::path> inputs(request.inputs.begin(), request.inputs.end());
  jobs::Series series(request.job, inputs, request.output);
  Json entries = Json::array();
  std::size_t failures = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = request.inputs[i];
    const std::string output = series.outputs()[i].string();
    Json entry{{"input", name}, {"output", output}};
    std::string line;
    try {
      const auto [result, paths, skipped] =
          jobs::run(series.job(), request.open(absolute(inputs[i])), output);
      series.note_finished(i, result.fit.trusted_order);
      for (const std::string& warning : result.warnings)
        print_warning(fmt::format("{}: {}", name, warning));
      entry["skipped"] = skipped;
      entry.update(Json::parse(result.json()));
      line = fmt::format("defocus {:.2f} nm, trusted order {}, {} {}",
                         0 - result.fit.aberrations["C10_nm"], result.fit.trusted_order,
                         skipped ? "already in" : "saved as", output);
    } catch (const std::exception& failure) {
      ++failures;
      entry["error"] = failure.what();
      print_note(fmt::format("{}: {}", name, failure.what()));
      line = "failed";
    }
    entries.push_back(std::move(entry));
    if (!request.json) print_result(report::printable(fmt::format("{}: {}", name, line)) + "\n");
    stop_if_asked();
  }
  if (request.json) print_json(Json{{"results", entries}});
  if (failures > 0) reject("{} of {} scans failed.", failures, inputs.size());
}

void run_ssb(SsbRequest& request) {
  const ssb::SearchOptions usual;
  const ssb::SearchOptions& search = request.job.search;
  if (search.search != ssb::Search::broad &&
      (search.trials != usual.trials || search.seed != usual.seed)) {
    reject("--trials and --seed need --search broad.");
  }
  Execution& execution = request.job.settings.execution;
  leave_room_for_program(execution);
  request.loading.memory_bytes = execution.memory_bytes;
  execution.progress = show_progress;
  const bool several = request.inputs.size() > 1 || request.output.ends_with('/');
  (several && !request.sum ? run_series : run_single)(request);
}

}  // namespace

Command ssb_command() {
  return make_command("ssb",
                      "Find a 4D-STEM scan's aberrations and make its corrected phase image.",
                      ssb_options, run_ssb);
}

}  // namespace assay::cli
