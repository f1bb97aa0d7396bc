#include "assay/simulate/simulate.h"

#include <fmt/core.h>

#include "arguments.h"
#include "assay/core/error.h"
#include "assay/io/save.h"
#include "commands.h"
#include "terminal.h"

namespace assay::cli {
namespace {

simulate::Options read_options(const Arguments& arguments) {
  simulate::Options options;
  const auto take = [](auto& field, const auto& given) {
    if (given) field = *given;
  };
  options.specimen = arguments.text("--specimen", options.specimen);
  options.aberrations = arguments.assignments("--aberration");
  take(options.thickness_nm, arguments.number("--thickness"));
  take(options.diameter_nm, arguments.number("--diameter"));
  take(options.coverage, arguments.fraction("--coverage"));
  take(options.absorption, arguments.number("--absorption"));
  take(options.specimen_rotation_deg, arguments.number("--specimen-rotation"));
  take(options.tilt_mrad, arguments.pair("--tilt"));
  take(options.voltage_kV, arguments.number("--voltage"));
  take(options.semiangle_mrad, arguments.number("--semiangle"));
  take(options.electrons, arguments.number("--dose"));
  take(options.scan_shape, arguments.shape("--scan-shape"));
  take(options.scan_step_A, arguments.number("--scan-step"));
  take(options.rotation_deg, arguments.number("--rotation"));
  take(options.transposed, arguments.yes_or_no("--transpose"));
  take(options.detector_shape, arguments.shape("--detector-shape"));
  take(options.disk_radius_px, arguments.number("--disk-radius"));
  take(options.center_px, arguments.pair("--center"));
  take(options.descan_px, arguments.pair("--descan"));
  take(options.seed, arguments.whole("--seed"));
  return options;
}

void run(const Arguments& arguments) {
  const std::string output = arguments.text("--output");
  const bool npy = output.ends_with(".npy");
  const std::string_view suffix = npy ? ".npy" : "_master.h5";
  if (!output.ends_with(suffix)) {
    throw InputError(
        fmt::format("The output must be named NAME_master.h5 or NAME.npy, not '{}'.", output));
  }
  const std::string name = output.substr(0, output.size() - suffix.size());
  const std::string truth = name + "_truth.json";
  const std::string atoms = name + "_atoms.xyz";
  for (const std::string& path : {output, truth, atoms}) io::check_output(path);
  for (const std::string& path :
       {output, npy ? output : name + ".h5", npy ? output : name + "_data_000001.h5"}) {
    if (std::filesystem::exists(path) && !std::filesystem::exists(truth)) {
      throw InputError(
          fmt::format("{} is not from an earlier simulation, so it will not be replaced.", path));
    }
  }

  const Execution execution = arguments.execution();
  const simulate::Simulation simulation(read_options(arguments), execution);
  if (npy) {
    io::save_npy(output, simulation, execution);
  } else {
    io::save_arina(output, simulation, execution);
  }
  io::save_text(truth, simulation.truth_json() + "\n");
  io::save_text(atoms, simulation.atoms_xyz());
  print_row("Scan", output);
  print_row("Truth", fmt::format("{}, {}", truth, atoms));
}

}  // namespace

Command simulate_command() {
  return {
      "simulate",
      "Simulate a 4D-STEM scan by multislice, and write the truth beside it.",
      {{"-o,--output", "FILE", "NAME_master.h5 for ARINA-style files, or NAME.npy", true},
       {"--specimen", "NAME",
        "srtio3 (default), mos2, graphene, silicon, glass, holey, particles or vacuum"},
       {"--thickness", "NM", "Default: one cell of a crystal, 1 nm of glass, 3 nm of ice"},
       {"--diameter", "NM", "Of the holes or the particles; default: 2"},
       {"--coverage", "SHARE", "How much of the area they take; default: 25%"},
       {"--absorption", "RATIO", "The log amplitude lost with each radian of phase; default: 0"},
       {"--specimen-rotation", "DEG", "About the beam; default: 17"},
       {"--tilt", "ROW,COL", "The specimen's tilt in mrad"},
       {"--voltage", "KV", "Default: 200"},
       {"--semiangle", "MRAD", "Default: 25"},
       {"--aberration", "NAME=VALUE", "Such as C10_nm=-8; may be repeated", false, true},
       {"--dose", "ELECTRONS", "For each pattern; default: 4000; 0 for no noise"},
       {"--scan-shape", "ROWSxCOLS", "Default: 128x128"},
       {"--scan-step", "ANGSTROM", "Default: 0.25"},
       {"--rotation", "DEG", "From detector to scan; default: 0"},
       {"--transpose", "yes|no", "Exchange the detector's axes"},
       {"--detector-shape", "ROWSxCOLS", "Default: 64x64"},
       {"--disk-radius", "PIXELS", "Default: 5/16 of the detector"},
       {"--center", "ROW,COL", "The disk's centre; default: the middle"},
       {"--descan", "ROW,COL", "The disk's drift in pixels down the rows and along the columns"},
       {"--seed", "N", "Default: 1"},
       {"--threads", "N", "Default: one for each core"},
       {"--memory", "SIZE", "Refuse a job that needs more; default: what is free"}},
      run};
}

}  // namespace assay::cli
