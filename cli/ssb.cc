#include "assay/ssb/ssb.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "arguments.h"
#include "assay/io/load.h"
#include "assay/io/save.h"
#include "assay/io/table.h"
#include "commands.h"
#include "terminal.h"

namespace assay::cli {
namespace {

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

ssb::SSB read_scan(const Frames& frames, const ssb::Settings& settings,
                   std::filesystem::path picture) {
  try {
    return {frames, settings};
  } catch (const ssb::NoDiskError& error) {
    picture.replace_filename(picture.stem().string() + "_mean_pattern.png");
    io::check_output(picture, frames.info().files);
    io::save_picture(picture, error.mean_pattern());
    std::string cause = error.what();
    cause.pop_back();
    throw InputError(fmt::format("{}; see {}.", cause, picture.string()));
  }
}

// The standard error to put after a value, if it has one.
std::string error_of(const ssb::Fit& fit, std::string_view name, double unit = 1) {
  const auto found = fit.errors.find(std::string(name));
  return found == fit.errors.end() ? "" : fmt::format(" ± {:.2g}", found->second / unit);
}

void print_aberrations(const ssb::Fit& fit) {
  const auto& names = ssb::Aberrations::kNames;
  const auto& values = fit.aberrations.values;
  print_row("Defocus (-C10)", fmt::format("{:.2f} nm", 0 - values[0]));
  for (std::size_t i = 0; i < names.size(); ++i) {
    const bool higher_order = i > 2;
    if (!names[i].starts_with('C') || (higher_order && values[i] == 0)) continue;
    const double size = std::abs(values[i]);
    const auto [unit, nm] = size >= 1e6   ? std::pair{"mm", 1e6}
                            : size >= 1e3 ? std::pair{"µm", 1e3}
                                          : std::pair{"nm", 1.0};
    std::string text =
        fmt::format("{:.2f}{} {}", values[i] / nm, error_of(fit, names[i], nm), unit);
    if (names[i][2] != '0')
      text += fmt::format(" at {:.1f}{}°", values[i + 1], error_of(fit, names[i + 1]));
    print_row(names[i].substr(0, 3), text);
  }
  if (fit.depth_spread_nm == 0) return;
  print_row("Tilt",
            fmt::format("{:.2f}{}, {:.2f}{} mrad", fit.tilt_mrad[0], error_of(fit, "tilt_row_mrad"),
                        fit.tilt_mrad[1], error_of(fit, "tilt_column_mrad")));
  print_row("Depth spread",
            fmt::format("{:.2f}{} nm", fit.depth_spread_nm, error_of(fit, "depth_spread_nm")));
}

void print_table(const ssb::Result& result, const io::ResultPaths& paths, double seconds) {
  const ssb::Fit& fit = result.fit;
  const ssb::Calibration& calibration = result.calibration;
  print_row("Disk", fmt::format("radius {:.2f} px at ({:.2f}, {:.2f}), {:.4g} mrad a pixel",
                                calibration.disk_radius_px, calibration.center_px[0],
                                calibration.center_px[1], calibration.detector_step_mrad));
  if (result.settings.clean) {
    print_row("Cleaned",
              fmt::format("{} pixels, {} frames, {:.2f} px of descan", calibration.bad_pixels,
                          calibration.bad_frames, calibration.descan_px));
  }
  print_row(
      "Rotation",
      fmt::format("{:.2f}{}°{}{}", fit.rotation_deg, error_of(fit, "rotation_deg"),
                  fit.transposed ? ", transposed" : "",
                  fit.rotation_resolved || fit.options.rotation_deg ? "" : ", or 180° from that"));
  print_aberrations(fit);
  print_row("Trusted order",
            fmt::format("{} (signal z = {:.1f})", fit.trusted_order, fit.signal_z));
  print_row("Image",
            fmt::format("{} x {} pixels of {:.4g} Å ({}x)", result.phase.shape.rows,
                        result.phase.shape.columns, result.pixel_size_A, result.upsampling_factor));
  if (const auto resolution = result.rings.resolution_A) {
    print_row("Resolution", fmt::format("{:.2f} Å", *resolution));
  }
  print_row("Time",
            fmt::format("{:.2f} s on {}, threads: {}", seconds, result.backend, result.threads));
  print_row("Saved", fmt::format("{}, {}, {}", paths.hdf5.string(), paths.tiff.string(),
                                 paths.png.string()));
}

void run(const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  const ssb::Settings settings = read_settings(arguments);
  const ssb::SearchOptions search = read_search(arguments);
  const auto factor =
      arguments.text("--upsample") == "auto" ? std::nullopt : arguments.whole("--upsample");
  const ssb::ImageOptions image = read_image(arguments);
  const auto frames = io::load(arguments.text("input"), arguments.text("--dataset"));
  std::vector<std::filesystem::path> inputs = frames->info().files;
  for (const char* name : {"--mask", "--vacuum-probe"}) {
    if (arguments.has(name)) inputs.emplace_back(arguments.text(name));
  }
  const io::ResultPaths paths = io::plan_result(arguments.text("--output"), inputs);
  ssb::validate(frames->info(), settings, search, factor, image);

  const ssb::SSB engine = read_scan(*frames, settings, paths.png);
  const ssb::Result result = engine.reconstruct(engine.find_aberrations(search), factor, image);
  stop_if_asked();
  io::save_result(paths.hdf5, result.record(), inputs);

  clear_progress();
  for (const std::string& warning : result.warnings) print_warning(warning);
  if (arguments.has("--json")) {
    fmt::print("{}\n", result.json());
  } else {
    print_table(result, paths,
                std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
}

}  // namespace

Command ssb_command() {
  return {
      "ssb",
      "Find a 4D-STEM scan's aberrations and make its corrected phase image.",
      {{"input", "FILE", "A Dectris master file, an HDF5 file or a .npy file", true},
       {"-o,--output", "RESULT.h5", "The result; a TIFF and a PNG go beside it", true},
       {"--voltage", "KV", "Needed unless the file has it"},
       {"--semiangle", "MRAD", "The probe's convergence semiangle"},
       {"--scan-step", "ANGSTROM",
        "Needed unless the file has it; ROW,COL if they differ, or a 2 x 2 matrix row by row"},
       {"--scan-shape", "ROWSxCOLS", "Needed for a plain stack of frames"},
       {"--dataset", "PATH", "The HDF5 dataset, if there are several"},
       {"--detector-step", "MRAD", "Default: from the disk's radius"},
       {"--center", "ROW,COL", "The disk's centre in pixels; default: measured"},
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
       {"--device", "auto|cpu|reference", "The backend; reference is slow and in float64"},
       {"--threads", "N", "Default: one for each core"},
       {"--memory", "SIZE", "Refuse a job that needs more, such as 8G; default: what is free"},
       {"--json", "", "Print one JSON object instead of the table"}},
      run};
}

}  // namespace assay::cli
