#include "assay/jobs/export.h"

#include "assay/io/load.h"
#include "assay/jobs/ptycho.h"
#include "core/reject.h"
#include "core/text.h"
#include "io/npy.h"
#include "io/outputs/outputs.h"
#include "io/pictures/pictures.h"

namespace assay::jobs {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

constexpr std::array<std::string_view, 7> kTargets{"ptyrad", "phaser", "py4dstem", "quantem",
                                                   "abtem",  "hspy",   "mrc"};

std::string_view target_of(const ExportJob& job) {
  return kTargets.at(find_choice("target", kTargets, lower_case(job.to)));
}

Paths export_to_tool(const Experiment& experiment, const ExportJob& job) {
  if (job.slices) reject("Only an image, hspy or mrc, can be of the slices.");
  const Handover handover = hand_over(experiment, parse_tool(job.to));
  io::require_folder_name(job.path);
  std::error_code reported_by_the_check;
  create_directories(job.path, reported_by_the_check);
  const auto named = [&](const char* ending) {
    return job.path / fmt::format("{}{}", target_of(job), ending);
  };
  Paths paths{named(".json"), named("_probe.npy"), named("_positions.npy")};
  const io::Outputs outputs{io::OutputKind::handover, job.inputs, job.force};
  for (const fs::path& path : paths) outputs.check(path);
  outputs.save_text(paths[0], handover.settings + "\n");
  outputs.save_text(paths[1], io::as_npy(handover.probe));
  outputs.save_text(paths[2], io::as_npy(handover.positions));
  return paths;
}

Paths export_any(const Experiment& experiment, const io::Pages& pages, std::string_view quantity,
                 const ExportJob& job) {
  const std::string_view target = target_of(job);
  if (target != "hspy" && target != "mrc") return export_to_tool(experiment, job);
  if (lower_case(job.path.extension().string()) != fmt::format(".{}", target))
    reject("Other programs know this format by its name, so end {} with .{}.", job.path.string(),
           target);
  constexpr io::OutputKind kKind = io::OutputKind::handover;
  io::Outputs{kKind, job.inputs, job.force}.check(job.path);
  AtomicFile file(job.path);
  if (target == "mrc") {
    io::write_mrc(pages, io::mark_of(kKind), file);
  } else {
    io::write_hspy(pages,
                   {std::string(quantity), experiment.calibration.voltage_kV,
                    experiment.calibration.semiangle_mrad},
                   file);
  }
  file.commit();
  return {job.path};
}

}  // namespace

Paths export_result(const ssb::Result& result, const ExportJob& job) {
  if (job.slices) reject("Only a multislice reconstruction has slices.");
  const io::PixelSize pixel{result.calibration.row_step_A() / result.upsampling_factor,
                            result.pixel_size_A};
  return export_any(Experiment::of(result), {result.phase.values, result.phase.shape, pixel},
                    quantity_of(result.image_options.method), job);
}

Paths export_result(const ptycho::Result& result, const ExportJob& job) {
  std::vector<float> values;
  for (const Image<float>& page :
       job.slices ? std::span(result.slices) : std::span(&result.phase, 1))
    values.insert(values.end(), page.values.begin(), page.values.end());
  return export_any(Experiment::of(result),
                    {values,
                     result.phase.shape,
                     {result.pixel_size_A, result.pixel_size_A},
                     job.slices ? result.slice_thickness_nm : 0},
                    "Phase (rad)", job);
}

Paths export_result(const fs::path& result, ExportJob job) {
  job.inputs.push_back(result);
  return io::is_reconstruction(result) ? export_result(load_reconstruction(result), job)
                                       : export_result(load_result(result), job);
}

}  // namespace assay::jobs
