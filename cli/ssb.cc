#include "assay/ssb/ssb.h"

#include <fmt/core.h>

#include <chrono>

#include "arguments.h"
#include "assay/io/load.h"
#include "assay/io/save.h"
#include "commands.h"
#include "terminal.h"

namespace assay::cli {
namespace {

ssb::Settings read_settings(const Arguments& arguments) {
  ssb::Settings settings{.voltage_kV = arguments.number("--voltage"),
                         .semiangle_mrad = arguments.number("--semiangle"),
                         .scan_step_A = arguments.number("--scan-step"),
                         .scan_shape = arguments.shape("--scan-shape"),
                         .detector_step_mrad = arguments.number("--detector-step"),
                         .center_px = arguments.pair("--center"),
                         .clean = !arguments.has("--no-clean"),
                         .execution = arguments.execution()};
  settings.execution.device = parse_device(arguments.text("--device", "auto"));
  return settings;
}

ssb::SearchOptions read_search(const Arguments& arguments) {
  return {.search = ssb::parse_search(arguments.text("--search", "standard")),
          .rotation_deg = arguments.number("--rotation"),
          .transposed = arguments.yes_or_no("--transpose"),
          .aberrations = arguments.assignments("--aberration")};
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
    std::string text = fmt::format("{:.2f} {}", values[i] / nm, unit);
    if (names[i][2] != '0') text += fmt::format(" at {:.1f}°", values[i + 1]);
    print_row(names[i].substr(0, 3), text);
  }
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
      fmt::format("{:.2f}°{}{}", fit.rotation_deg, fit.transposed ? ", transposed" : "",
                  fit.rotation_resolved || fit.options.rotation_deg ? "" : ", or 180° from that"));
  print_aberrations(fit);
  print_row("Trusted order",
            fmt::format("{} (signal z = {:.1f})", fit.trusted_order, fit.signal_z));
  print_row("Image",
            fmt::format("{} x {} pixels of {:.4g} Å ({}x)", result.phase.shape.rows,
                        result.phase.shape.columns, result.pixel_size_A, result.upsampling_factor));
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
  if (arguments.text("--method", "phase_of_mean") != "phase_of_mean") {
    throw InputError(
        fmt::format("The method must be phase_of_mean, not '{}'.", arguments.text("--method")));
  }
  const auto frames = io::load(arguments.text("input"), arguments.text("--dataset"));
  const io::ResultPaths paths = io::plan_result(arguments.text("--output"), frames->info().files);
  ssb::validate(frames->info(), settings, search, factor);

  const ssb::SSB engine = read_scan(*frames, settings, paths.png);
  const ssb::Result result = engine.reconstruct(engine.find_aberrations(search), factor);
  stop_if_asked();
  io::save_result(paths.hdf5, result.record(), frames->info().files);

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
  return {"ssb",
          "Find a 4D-STEM scan's aberrations and make its corrected phase image.",
          {{"input", "FILE", "A Dectris master file, an HDF5 file or a .npy file", true},
           {"-o,--output", "RESULT.h5", "The result; a TIFF and a PNG go beside it", true},
           {"--voltage", "KV", "Needed unless the file has it"},
           {"--semiangle", "MRAD", "The probe's convergence semiangle"},
           {"--scan-step", "ANGSTROM", "Needed unless the file has it"},
           {"--scan-shape", "ROWSxCOLS", "Needed for a plain stack of frames"},
           {"--dataset", "PATH", "The HDF5 dataset, if there are several"},
           {"--detector-step", "MRAD", "Default: from the disk's radius"},
           {"--center", "ROW,COL", "The disk's centre in pixels; default: measured"},
           {"--rotation", "DEG", "Hold the rotation from detector to scan"},
           {"--transpose", "yes|no|auto", "Hold the detector's handedness"},
           {"--aberration", "NAME=VALUE", "Hold a value, such as C10_nm=-50; may be repeated",
            false, true},
           {"--search", "standard|primary|none",
            "Fit through fifth order (default), first, or not at all"},
           {"--method", "NAME", "phase_of_mean"},
           {"--upsample", "auto|N", "Image pixels to a scan step; default: auto"},
           {"--no-clean", "", "Leave hot pixels, empty frames and descan alone"},
           {"--device", "auto|cpu|reference", "The backend; reference is slow and in float64"},
           {"--threads", "N", "Default: one for each core"},
           {"--memory", "SIZE", "Refuse a job that needs more, such as 8G; default: what is free"},
           {"--json", "", "Print one JSON object instead of the table"}},
          run};
}

}  // namespace assay::cli
