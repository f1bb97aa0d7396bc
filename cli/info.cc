#include <fmt/format.h>
#include <fmt/ranges.h>

#include "assay/io/load.h"
#include "commands.h"
#include "io/fields.h"
#include "print_json.h"
#include "terminal.h"

namespace assay::cli {
namespace {

std::vector<std::string> still_needed(const FramesInfo& info) {
  std::vector<std::string> needed;
  if (!info.voltage_kV) needed.emplace_back("--voltage");
  if (!info.semiangle_mrad && !info.detector_step_mrad && !info.detector_step_inv_A)
    needed.emplace_back("--semiangle");
  if (!info.scan_step_A || !info.step_doubt.empty()) needed.emplace_back("--scan-step");
  if (!info.scan_shape) needed.emplace_back("--scan-shape");
  return needed;
}

void print_info_json(const FramesInfo& info) {
  using Json = nlohmann::ordered_json;
  const std::vector<std::string> files(info.files.begin(), info.files.end());
  const auto or_null = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
  const Json json{
      {"format", info.format},
      {"files", files},
      {"dataset", info.dataset.empty() ? Json() : Json(info.dataset)},
      {"element_type", name_of(info.element_type)},
      {"frames", info.frame_count},
      {"scan_shape",
       info.scan_shape ? Json{info.scan_shape->rows, info.scan_shape->columns} : Json()},
      {"detector_shape", {info.detector_shape.rows, info.detector_shape.columns}},
      {"voltage_kV", or_null(info.voltage_kV)},
      {"scan_step_A", or_null(info.scan_step_A)},
      {"row_step_A", or_null(info.row_step_A)},
      {"semiangle_mrad", or_null(info.semiangle_mrad)},
      {"detector_step_mrad", or_null(info.detector_step_mrad)},
      {"detector_step_inv_A", or_null(info.detector_step_inv_A)},
      {"flagged_pixels", info.flagged_pixels.size()},
      {"lost_frames", info.lost_frames.size()},
      {"needed", still_needed(info)},
      {"warnings", info.warnings}};
  print_json(json);
}

void print_info_table(const FramesInfo& info) {
  const std::string unknown = "not recorded";
  print_row("Format", info.files.size() > 1
                          ? fmt::format("{}, in {} files", info.format, info.files.size())
                          : info.format);
  if (!info.dataset.empty()) print_row("Dataset", info.dataset);
  print_row("Frames",
            fmt::format("{} of {} x {} {}, {:.3g} GB", info.frame_count, info.detector_shape.rows,
                        info.detector_shape.columns, name_of(info.element_type),
                        static_cast<double>(info.frame_count * info.frame_bytes()) / 1e9));
  print_row("Scan shape", info.scan_shape ? fmt::format("{} x {}", info.scan_shape->rows,
                                                        info.scan_shape->columns)
                                          : unknown);
  print_row("Scan step", info.scan_step_A
                             ? fmt::format("{:.5g} Å{}", *info.scan_step_A,
                                           info.step_doubt.empty() ? "" : ", which is doubtful")
                             : unknown);
  if (info.row_step_A) print_row("Row step", fmt::format("{:.5g} Å", *info.row_step_A));
  print_row("Voltage", info.voltage_kV ? fmt::format("{:g} kV", *info.voltage_kV) : unknown);
  if (info.semiangle_mrad) print_row("Semiangle", fmt::format("{:g} mrad", *info.semiangle_mrad));
  if (info.detector_step_mrad)
    print_row("Detector step", fmt::format("{:.5g} mrad", *info.detector_step_mrad));
  if (info.detector_step_inv_A)
    print_row("Detector step", fmt::format("{:.5g} Å⁻¹", *info.detector_step_inv_A));
  print_row("Flagged pixels", std::to_string(info.flagged_pixels.size()));
  print_row("Still needed", still_needed(info).empty()
                                ? "nothing"
                                : fmt::format("{}", fmt::join(still_needed(info), " ")));
}

struct InfoRequest {
  std::string input;
  std::string dataset;
  std::optional<Shape> scan_shape;
  io::LoadOptions loading;
  bool json = false;
};

Fields info_options(InfoRequest& request) {
  return join(
      {{declare(
            request.input,
            {.meaning = "A scan: Dectris, Merlin, EMPAD, stempy, other HDF5, .npy, .npz or .raw",
             .usage = "input FILE",
             .required = true}),
        option(request.dataset, "--dataset PATH", "The dataset, if there are several"),
        option(request.scan_shape, "--scan-shape ROWSxCOLS",
               "The scan's rows and columns, to check them")},
       fields_of(request.loading),
       {json_switch(request.json)}});
}

void run_info(InfoRequest& request) {
  FramesInfo info =
      io::load(request.input, request.dataset, request.scan_shape, request.loading)->info();
  if (request.scan_shape) info.scan_shape = info.resolve_scan_shape(request.scan_shape);
  if (!info.step_doubt.empty()) info.warnings.push_back(info.step_doubt);
  for (const std::string& warning : info.warnings) print_warning(warning);
  (request.json ? print_info_json : print_info_table)(info);
}

}  // namespace

Command info_command() {
  return make_command("info", "Say what a file holds, and what `assay ssb` still needs to be told.",
                      info_options, run_info);
}

}  // namespace assay::cli
