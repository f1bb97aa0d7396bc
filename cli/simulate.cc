#include "assay/simulate/simulate.h"

#include <fmt/format.h>

#include "assay/core/error.h"
#include "assay/io/save.h"
#include "assay/live/live.h"
#include "commands.h"
#include "core/execution_fields.h"
#include "io/outputs/outputs.h"
#include "terminal.h"

namespace assay::cli {
namespace {

struct SimulateRequest {
  std::string output;
  std::string stream;
  double rate_hz = 10000;
  Index scans = 1;
  simulate::Options options;
  std::optional<bool> transposed;
  Execution execution;
  bool force = false;
};

Fields instrument_options(simulate::Options& options) {
  return {
      option(options.source_size_A, "--source-size ANGSTROM",
             "The source's full width at half maximum"),
      option(options.focal_spread_nm, "--focal-spread NM", "The rms spread of the defocus"),
      option(options.detector_blur_px, "--detector-blur PIXELS",
             "The rms width of the detector's blur"),
      declare(options.ellipticity, {.meaning = "How much longer the disk is than it is wide",
                                    .usage = "--ellipticity SHARE",
                                    .unit = "share"}),
      option(options.ellipse_azimuth_deg, "--ellipse-azimuth DEG",
             "The direction of its long axis on the detector"),
      option(options.drift_A, "--drift ROW,COL",
             "How far the specimen moves during the scan, in angstroms"),
      option(options.line_jitter_A, "--line-jitter ANGSTROM",
             "The rms displacement of each scan row"),
      option(options.dark_offset, "--dark-offset COUNTS", "What the detector adds to every value"),
      option(options.clip, "--clip COUNTS", "The largest value that the detector gives")};
}

Fields simulate_options(SimulateRequest& request) {
  simulate::Options& options = request.options;
  return join(
      {{option(request.output, "-o,--output FILE",
               "NAME_master.h5 for ARINA-style files, or NAME.npy"),
        option(request.stream, "--stream ADDRESS",
               "Play the scan as a detector would, at dectris://127.0.0.1:PORT"),
        option(request.rate_hz, "--rate HZ",
               "The stream's frames a second; 0 is as fast as they are taken"),
        option(request.scans, "--scans N", "How many times to play it"),
        option(options.specimen, "--specimen NAME",
               "srtio3, mos2, graphene, silicon, doped, glass, holey, particles, gold or vacuum"),
        option(options.thickness_nm, "--thickness NM",
               "By default one cell of a crystal, 1 nm of glass or 3 nm of ice"),
        option(options.diameter_nm, "--diameter NM",
               "The width of the holes or particles; by default 2"),
        declare(options.coverage, {.meaning = "How much of the area they take; by default 25%",
                                   .usage = "--coverage SHARE",
                                   .unit = "share"}),
        option(options.absorption, "--absorption RATIO",
               "The log amplitude that is lost with each radian of phase"),
        option(options.specimen_rotation_deg, "--specimen-rotation DEG",
               "The specimen's turn about the beam"),
        option(options.tilt_mrad, "--tilt ROW,COL", "The specimen's tilt in mrad"),
        option(options.voltage_kV, "--voltage KV", "The beam's voltage"),
        option(options.semiangle_mrad, "--semiangle MRAD", "The probe's convergence semiangle"),
        option(options.aberrations, "--aberration NAME=VALUE", "Such as C10_nm=-8"),
        option(options.electrons, "--dose ELECTRONS",
               "The electrons in a pattern, or 0 for no noise"),
        option(options.scan_shape, "--scan-shape ROWSxCOLS", "The number of scan positions"),
        option(options.scan_step_A, "--scan-step ANGSTROM", "The distance between them"),
        option(options.rotation_deg, "--rotation DEG", "The rotation from detector to scan"),
        declare(request.transposed, {.meaning = "Exchange the detector's axes",
                                     .usage = "--transpose yes|no",
                                     .automatic = "auto"}),
        option(options.detector_shape, "--detector-shape ROWSxCOLS",
               "The detector's size in pixels"),
        option(options.disk_radius_px, "--disk-radius PIXELS",
               "By default 5/16 of the detector's shorter side"),
        option(options.center_px, "--center ROW,COL",
               "The disk's centre; by default the detector's middle"),
        option(options.descan_px, "--descan ROW,COL",
               "The disk's drift in pixels down the rows and along the columns"),
        option(options.seed, "--seed N", "The seed of the specimen and of the noise")},
       instrument_options(options),
       resource_fields(request.execution),
       {io::force_field(request.force)}});
}

void save_scan(const SimulateRequest& request) {
  const std::string& output = request.output;
  const bool npy = output.ends_with(".npy");
  const std::string_view suffix = npy ? ".npy" : "_master.h5";
  if (!output.ends_with(suffix)) {
    throw InputError(
        fmt::format("The output must be named NAME_master.h5 or NAME.npy, not '{}'.", output));
  }
  const std::string name = output.substr(0, output.size() - suffix.size());
  const std::string truth = name + "_truth.json";
  const std::string atoms = name + "_atoms.xyz";
  const io::Outputs outputs{.kind = io::OutputKind::scan, .force = request.force};
  for (const std::string& path : {output, truth, atoms}) outputs.check(path);

  const Execution& execution = request.execution;
  const simulate::Simulation simulation(request.options, execution);
  if (npy) {
    io::save_npy(output, simulation, execution, /*force=*/true);  // it was checked above
  } else {
    io::save_arina(output, simulation, execution, io::kFramesPerArinaFile, request.force);
  }
  outputs.save_text(truth, simulation.truth_json() + "\n");
  outputs.save_text(atoms, simulation.atoms_xyz());
  print_row("Scan", output);
  print_row("Truth", fmt::format("{}, {}", truth, atoms));
}

void run_simulate(SimulateRequest& request) {
  if (request.output.empty() && request.stream.empty())
    throw InputError("Give a file with -o, or an address with --stream.");
  leave_room_for_program(request.execution);
  request.execution.progress = show_progress;
  request.options.transposed = request.transposed.value_or(false);
  if (!request.output.empty()) save_scan(request);
  if (request.stream.empty()) return;
  const simulate::Simulation simulation(request.options, request.execution);
  const double rate =
      live::play(simulation, request.stream, request.rate_hz, request.scans, request.execution);
  print_row("Played", fmt::format("{} frames, at {:.0f} a second",
                                  request.scans * simulation.info().frame_count, rate));
}

}  // namespace

Command simulate_command() {
  return make_command("simulate",
                      "Simulate a 4D-STEM scan by multislice, and write the truth beside it.",
                      simulate_options, run_simulate);
}

}  // namespace assay::cli
