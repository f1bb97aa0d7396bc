#include "scan_request.h"

#include <fmt/format.h>

#include <chrono>

#include "assay/io/table.h"
#include "commands.h"
#include "core/reject.h"
#include "io/fields.h"
#include "print_json.h"
#include "report/text.h"
#include "terminal.h"

namespace assay::cli {
namespace {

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

std::shared_ptr<const Frames> open_scan(const ScanRequest& request, const jobs::SsbJob& job,
                                        const std::filesystem::path& scan) {
  return io::load(scan, request.dataset, job.settings.scan_shape, request.loading);
}

void run_single(const ScanRequest& request, const jobs::SsbJob& job,
                const ScanRequest::Work& work) {
  const auto start = std::chrono::steady_clock::now();
  if (!job.optics && job.what_to_refit() != ssb::Refit::full)
    reject("--refit needs --optics, or a series of scans.");
  std::vector<std::shared_ptr<const Frames>> scans;
  for (const std::string& path : request.inputs) scans.push_back(open_scan(request, job, path));
  const Told told = work(job, io::sum_scans(scans, job.settings.scan_shape, job.settings.execution),
                         request.output);

  clear_progress();
  for (const std::string& warning : told.warnings) print_warning(warning);
  if (request.json) return print_result(told.json + "\n");
  for (const auto& [label, value] : told.rows) print_row(label, value);
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  print_row("Time", fmt::format("{:.2f} s on {}", seconds.count(), told.ran_on));
  const io::ResultPaths& paths = told.paths;
  print_row("Saved", fmt::format("{}, {}, {}{}, {}", paths.hdf5.string(), paths.tiff.string(),
                                 paths.slices.empty() ? "" : paths.slices.string() + ", ",
                                 paths.png.string(), paths.html().string()));
}

void run_series(const ScanRequest& request, const jobs::SsbJob& job,
                const ScanRequest::Work& work) {
  using Json = nlohmann::ordered_json;
  const std::vector<std::filesystem::path> inputs(request.inputs.begin(), request.inputs.end());
  jobs::Series series(job, inputs, request.output);
  Json entries = Json::array();
  std::size_t failures = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = request.inputs[i];
    const std::string output = series.outputs()[i].string();
    Json entry{{"input", name}, {"output", output}};
    std::string line;
    try {
      const Told told = work(series.job(), open_scan(request, job, absolute(inputs[i])), output);
      series.note_finished(i, told.trusted_order);
      for (const std::string& warning : told.warnings)
        print_warning(fmt::format("{}: {}", name, warning));
      entry["skipped"] = told.skipped;
      entry.update(Json::parse(told.json));
      line = fmt::format("{}, {} {}", told.line, told.skipped ? "already in" : "saved as", output);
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

}  // namespace

Fields with_images_from_files(Fields of_engine, jobs::SsbJob& job) {
  for (Field& field : of_engine) {
    if (field.kind == ValueKind::image) field = from_file(field, job);
  }
  return of_engine;
}

Fields ScanRequest::options(Fields of_engine, jobs::SsbJob& job) {
  return join(
      {{declare(
            inputs,
            {.meaning = "A scan: Dectris, Merlin, EMPAD, stempy, other HDF5, .npy, .npz or .raw",
             .usage = "input FILE",
             .required = true}),
        declare(output,
                {.meaning = "The result, with its pictures and report beside it; for several "
                            "scans, a folder",
                 .usage = "-o,--output RESULT.h5",
                 .required = true}),
        option(dataset, "--dataset PATH", "The dataset, if there are several"),
        option(sum, "--sum", "Register and add the inputs, which are repeated scans of one field")},
       fields_of(loading),
       with_images_from_files(std::move(of_engine), job),
       {json_switch(json)}});
}

void settle_options(jobs::SsbJob& job, io::LoadOptions& loading) {
  const ssb::SearchOptions usual;
  const ssb::SearchOptions& search = job.search;
  if (search.search != ssb::Search::broad &&
      (search.trials != usual.trials || search.seed != usual.seed)) {
    reject("--trials and --seed need --search broad.");
  }
  Execution& execution = job.settings.execution;
  leave_room_for_program(execution);
  loading.memory_bytes = execution.memory_bytes;
}

void ScanRequest::run(jobs::SsbJob job, const Work& work) {
  settle_options(job, loading);
  job.settings.execution.progress = show_progress;
  const bool several = inputs.size() > 1 || output.ends_with('/');
  (several && !sum ? run_series : run_single)(*this, job, work);
}

}  // namespace assay::cli
