#include "assay/jobs/ssb.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "arguments.h"
#include "assay/io/load.h"
#include "assay/io/table.h"
#include "commands.h"
#include "report/text.h"
#include "terminal.h"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;

Image<std::uint8_t> read_mask(const std::string& path) {
  const io::Table table = io::load_table(path);
  if (std::ranges::any_of(table.values.values, [](double x) { return std::isnan(x); })) {
    throw InputError(fmt::format("The mask {} has a cell that is not a number.", path));
  }
  Image<std::uint8_t> mask(table.values.shape);
  std::ranges::transform(table.values.values, mask.values.begin(), [](double x) { return x != 0; });
  return mask;
}

void read_steps(const Arguments& arguments, ssb::Settings& settings) {
  const std::vector<double> steps = arguments.numbers("--scan-step");
  if (steps.size() == 1) {
    settings.scan_step_A = steps[0];
  } else if (steps.size() == 2 && steps[0] > 0 && steps[1] > 0) {
    settings.scan_matrix_A = {steps[0], 0, 0, steps[1]};
  } else if (steps.size() == 4) {
    settings.scan_matrix_A = {steps[0], steps[1], steps[2], steps[3]};
  } else if (!steps.empty()) {
    throw InputError(
        "--scan-step takes one step, two positive ones as ROW,COL, or a matrix's four numbers.");
  }
}

ssb::Settings read_settings(const Arguments& arguments) {
  ssb::Settings settings{.voltage_kV = arguments.number("--voltage"),
                         .semiangle_mrad = arguments.number("--semiangle"),
                         .scan_step_A = {},
                         .scan_shape = arguments.shape("--scan-shape"),
                         .detector_step_mrad = arguments.number("--detector-step"),
                         .center_px = arguments.pair("--center"),
                         .clean = !arguments.has("--no-clean"),
                         .execution = arguments.execution()};
  settings.execution.device = parse_device(arguments.text("--device", "auto"));
  settings.bin = arguments.whole("--bin").value_or(1);
  settings.taper_px = arguments.whole("--taper").value_or(0);
  if (arguments.has("--region")) {
    const std::vector<Index> ends = arguments.wholes("--region");
    if (ends.size() != 4) throw InputError("--region takes four numbers: TOP,BOTTOM,LEFT,RIGHT.");
    settings.region = {ends[0], ends[1], ends[2], ends[3]};
  }
  if (arguments.has("--mask")) settings.mask = read_mask(arguments.text("--mask"));
  if (arguments.has("--vacuum-probe"))
    settings.vacuum_probe = Image<float>(io::load_table(arguments.text("--vacuum-probe")).values);
  read_steps(arguments, settings);
  return settings;
}

ssb::SearchOptions read_search(const Arguments& arguments) {
  const ssb::SearchOptions usual;
  const int seed = arguments.whole("--seed").value_or(static_cast<int>(usual.seed));
  if (seed < 0) throw InputError(fmt::format("The seed cannot be {}.", seed));
  if ((arguments.has("--trials") || arguments.has("--seed")) &&
      arguments.text("--search") != "broad") {
    throw InputError("--trials and --seed need --search broad.");
  }
  return {.search = ssb::parse_search(arguments.text("--search", "standard")),
          .rotation_deg = arguments.number("--rotation"),
          .transposed = arguments.yes_or_no("--transpose"),
          .aberrations = arguments.assignments("--aberration"),
          .tilt = arguments.has("--tilt"),
          .trials = arguments.whole("--trials").value_or(usual.trials),
          .seed = static_cast<std::uint64_t>(seed),
          .defocus_range_nm = arguments.pair("--defocus-range"),
          .other_branch = arguments.has("--other-branch")};
}

ssb::ImageOptions read_image(const Arguments& arguments) {
  return {ssb::parse_method(arguments.text("--method", "phase_of_mean")),
          arguments.number("--damping"), arguments.number("--lowpass"),
          arguments.number("--highpass")};
}

// The program itself and its libraries count against a limit that was given.
Index less_the_program(Index memory_bytes) {
  constexpr Index kProgramBytes = Index{32} << 20;
  return memory_bytes == 0 ? 0 : std::max<Index>(1, memory_bytes - kProgramBytes);
}

jobs::SsbJob read_job(const Arguments& arguments) {
  jobs::SsbJob job{read_settings(arguments), read_search(arguments), {}, read_image(arguments)};
  job.settings.execution.memory_bytes = less_the_program(job.settings.execution.memory_bytes);
  if (arguments.text("--upsample") != "auto") job.upsampling_factor = arguments.whole("--upsample");
  for (const char* name : {"--mask", "--vacuum-probe", "--optics"}) {
    if (arguments.has(name)) job.other_inputs.emplace_back(arguments.text(name));
  }
  job.refit =
      ssb::parse_refit(arguments.text("--refit", arguments.has("--optics") ? "none" : "full"));
  if (arguments.has("--optics")) {
    job.optics = std::make_shared<ssb::Result>(jobs::load_result(arguments.text("--optics")));
    ssb::reuse_optics(job.optics->fit, job.refit, job.search);  // so that a series fails just once
  }
  return job;
}

std::shared_ptr<const Frames> open_scan(const Arguments& arguments, const fs::path& path) {
  return io::load(path, arguments.text("--dataset"), arguments.shape("--scan-shape"));
}

void run_single(const Arguments& arguments, const jobs::SsbJob& job) {
  const auto start = std::chrono::steady_clock::now();
  if (!job.optics && job.refit != ssb::Refit::full)
    throw InputError("--refit needs --optics, or a series of scans.");
  std::vector<std::shared_ptr<const Frames>> scans;
  for (const std::string& path : arguments.all("input"))
    scans.push_back(open_scan(arguments, path));
  const auto [result, paths, skipped] =
      jobs::run(job, add_frames(scans), arguments.text("--output"));

  clear_progress();
  for (const std::string& warning : result.warnings) print_warning(warning);
  if (arguments.has("--json")) return print_result(result.json() + "\n");
  for (const auto& [label, value] : jobs::summarize(result)) print_row(label, value);
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  print_row("Time", fmt::format("{:.2f} s on {}, threads: {}", seconds.count(), result.backend,
                                result.threads));
  print_row("Saved", fmt::format("{}, {}, {}, {}", paths.hdf5.string(), paths.tiff.string(),
                                 paths.png.string(), paths.html().string()));
}

void run_series(const Arguments& arguments, jobs::SsbJob job) {
  using Json = nlohmann::ordered_json;
  const std::vector<fs::path> inputs(arguments.all("input").begin(), arguments.all("input").end());
  const fs::path folder = arguments.text("--output");
  const std::vector<fs::path> outputs = jobs::name_results(inputs, folder);
  std::error_code error;
  if (folder.extension() == ".h5" ||
      (fs::create_directories(folder, error), !fs::is_directory(folder))) {
    throw InputError(
        fmt::format("Several scans need a folder for their results, or --sum, and {} is none.",
                    folder.string()));
  }
  job.in_series = true;
  Json entries = Json::array();
  std::size_t failures = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::string name = inputs[i].string();
    Json entry{{"input", name}, {"output", outputs[i].string()}};
    std::string line;
    try {
      const auto [result, paths, skipped] =
          jobs::run(job, open_scan(arguments, fs::absolute(inputs[i])), outputs[i]);
      if (!job.optics && job.refit != ssb::Refit::full && result.fit.trusted_order > 0)
        job.optics = std::make_shared<ssb::Result>(result);
      for (const std::string& warning : result.warnings)
        print_warning(fmt::format("{}: {}", name, warning));
      entry["skipped"] = skipped;
      entry.update(Json::parse(result.json()));
      line = fmt::format("defocus {:.2f} nm, trusted order {}, {} {}",
                         0 - result.fit.aberrations["C10_nm"], result.fit.trusted_order,
                         skipped ? "already in" : "saved as", outputs[i].string());
    } catch (const std::exception& failure) {
      ++failures;
      entry["error"] = failure.what();
      print_note(fmt::format("{}: {}", name, failure.what()));
      line = "failed";
    }
    entries.push_back(std::move(entry));
    if (!arguments.has("--json"))
      print_result(report::printable(fmt::format("{}: {}", name, line)) + "\n");
    stop_if_asked();
  }
  if (arguments.has("--json"))
    print_result(Json{{"results", entries}}.dump(2, ' ', false, Json::error_handler_t::replace) +
                 "\n");
  if (failures > 0)
    throw InputError(fmt::format("{} of {} scans failed.", failures, inputs.size()));
}

void run(const Arguments& arguments) {
  const bool several =
      arguments.all("input").size() > 1 || arguments.text("--output").ends_with('/');
  if (several && !arguments.has("--sum")) return run_series(arguments, read_job(arguments));
  run_single(arguments, read_job(arguments));
}

}  // namespace

Command ssb_command() {
  return {
      "ssb",
      "Find a 4D-STEM scan's aberrations and make its corrected phase image.",
      {{"input", "FILE", "One scan or several: Dectris, Merlin, EMPAD, stempy, other HDF5, or .npy",
        true, true},
       {"-o,--output", "RESULT.h5",
        "The result, with its pictures and report beside it; for several scans, a folder", true},
       {"--voltage", "KV", "Needed unless the file has it"},
       {"--semiangle", "MRAD", "The probe's convergence semiangle; needed unless the file has it"},
       {"--scan-step", "ANGSTROM",
        "Needed unless the file has it; ROW,COL if they differ, or a 2 x 2 matrix row by row"},
       {"--scan-shape", "ROWSxCOLS", "Needed for a plain stack of frames"},
       {"--dataset", "PATH", "The HDF5 dataset, if there are several"},
       {"--detector-step", "MRAD", "Default: from the disk's radius"},
       {"--center", "ROW,COL", "The disk's centre in pixels; default: measured"},
       {"--bin", "N", "Add squares of N x N detector pixels while reading"},
       {"--sum", "", "Add the inputs, which are repeated scans of one field"},
       {"--optics", "RESULT.h5", "Take the calibration and aberrations from an earlier result"},
       {"--refit", "none|defocus|full", "What to fit again, of those optics or of a series' first"},
       {"--rotation", "DEG", "Hold the rotation from detector to scan"},
       {"--transpose", "yes|no|auto", "Hold the detector's handedness"},
       {"--aberration", "NAME=VALUE", "Hold a value, such as C10_nm=-50; may be repeated", false,
        true},
       {"--search", "standard|broad|primary|none",
        "Fit through fifth order (default), also globally, through first, or not at all"},
       {"--tilt", "", "Also fit a thick specimen's tilt and depth"},
       {"--trials", "N", "Of the broad search; default: 400"},
       {"--seed", "N", "Of the broad search; default: 17"},
       {"--defocus-range", "LOW,HIGH", "Where to look for the defocus, -C10, in nm"},
       {"--other-branch", "", "Take the rotation 180 degrees from the one found"},
       {"--method", "NAME",
        "phase_of_mean (default), mean_phase, phase, complex, obf, matched, parallax, icom or wdd"},
       {"--damping", "X", "Of phase, complex, matched or wdd"},
       {"--lowpass", "1/ANGSTROM", "Remove higher frequencies from the image"},
       {"--highpass", "1/ANGSTROM", "Remove lower frequencies from the image"},
       {"--region", "TOP,BOTTOM,LEFT,RIGHT",
        "Use only these scan rows and columns; the ends are excluded"},
       {"--mask", "FILE",
        "A .npy or text table of the detector's shape; nonzero pixels are left out"},
       {"--vacuum-probe", "FILE",
        "A table like the mask, of the probe through vacuum; sets the aperture"},
       {"--taper", "N", "Fade the signal over N positions at the scan's edges"},
       {"--upsample", "auto|N", "Image pixels to a scan step; default: auto"},
       {"--no-clean", "", "Leave hot pixels, empty frames and descan alone"},
       {"--device", "auto|cpu|cuda|reference", "The backend; reference is slow and in float64"},
       {"--threads", "N", "Default: one for each core"},
       {"--memory", "SIZE", "Stay within this, such as 2G; default: what is free"},
       {"--json", "", "Print one JSON object instead of the table"}},
      run};
}

}  // namespace assay::cli
