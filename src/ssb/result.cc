#include <nlohmann/json.hpp>

#include <algorithm>

#include "assay/ssb/ssb.h"

namespace assay::ssb {
namespace {

using Json = nlohmann::ordered_json;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json describe(const Aberrations& aberrations) {
  Json json;
  for (const std::string_view name : Aberrations::kNames)
    json[std::string(name)] = aberrations[name];
  return json;
}

Json describe(const Calibration& calibration) {
  return {{"voltage_kV", calibration.voltage_kV},
          {"semiangle_mrad", calibration.semiangle_mrad},
          {"scan_step_A", calibration.scan_step_A},
          {"scan_matrix_A", calibration.scan_matrix_A},
          {"scan_shape", {calibration.scan_shape.rows, calibration.scan_shape.columns}},
          {"detector_step_mrad", calibration.detector_step_mrad},
          {"center_px", calibration.center_px},
          {"disk_radius_px", calibration.disk_radius_px},
          {"disk_pixels", calibration.disk_pixels},
          {"bad_pixels", calibration.bad_pixels},
          {"bad_frames", calibration.bad_frames},
          {"descan_px", calibration.descan_px}};
}

// What was asked for, as against what was measured or found.
Json describe(const Settings& settings, const SearchOptions& options, const ImageOptions& image) {
  const bool broad = options.search == Search::broad;
  return {{"search", name_of(options.search)},
          {"rotation_deg", or_null(options.rotation_deg)},
          {"transposed", or_null(options.transposed)},
          {"aberrations", options.aberrations},
          {"detector_step_mrad", or_null(settings.detector_step_mrad)},
          {"center_px", or_null(settings.center_px)},
          {"clean", settings.clean},
          {"region", or_null(settings.region)},
          {"masked_pixels",
           std::ssize(settings.mask.values) - std::ranges::count(settings.mask.values, 0)},
          {"vacuum_probe", !settings.vacuum_probe.values.empty()},
          {"bin", settings.bin},
          {"taper_px", settings.taper_px},
          {"tilt", options.tilt},
          {"trials", broad ? Json(options.trials) : Json()},
          {"seed", broad ? Json(options.seed) : Json()},
          {"defocus_range_nm", or_null(options.defocus_range_nm)},
          {"other_branch", options.other_branch},
          {"damping", or_null(image.damping)},
          {"lowpass_inv_A", or_null(image.lowpass_inv_A)},
          {"highpass_inv_A", or_null(image.highpass_inv_A)}};
}

Json describe(const FramesInfo& source) {
  return {{"format", source.format},
          {"path", source.files.empty() ? Json() : Json(source.files.front().string())},
          {"dataset", source.dataset.empty() ? Json() : Json(source.dataset)},
          {"element_type", name_of(source.element_type)},
          {"detector_shape", {source.detector_shape.rows, source.detector_shape.columns}},
          {"summed", source.summed},
          {"voltage_kV", or_null(source.voltage_kV)},
          {"semiangle_mrad", or_null(source.semiangle_mrad)},
          {"scan_step_A", or_null(source.scan_step_A)},
          {"row_step_A", or_null(source.row_step_A)}};
}

}  // namespace

std::string Result::json() const {
  const Json json{{"aberrations", describe(fit.aberrations)},
                  {"rotation_deg", fit.rotation_deg},
                  {"transposed", fit.transposed},
                  {"trusted_order", fit.trusted_order},
                  {"rotation_resolved", fit.rotation_resolved},
                  {"tilt_mrad", fit.tilt_mrad},
                  {"depth_spread_nm", fit.depth_spread_nm},
                  {"errors", fit.errors},
                  {"agreement", fit.agreement},
                  {"signal_z", fit.signal_z},
                  {"explained", or_null(fit.explained)},
                  {"method", name_of(image_options.method)},
                  {"resolution_A", or_null(rings.resolution_A)},
                  {"loss", or_null(loss)},
                  {"upsampling_factor", upsampling_factor},
                  {"pixel_size_A", pixel_size_A},
                  {"calibration", describe(calibration)},
                  {"given", describe(settings, fit.options, image_options)},
                  {"source", describe(source)},
                  {"backend", backend},
                  {"threads", threads},
                  {"fallbacks", fallbacks},
                  {"rereads", rereads},
                  {"seconds", seconds},
                  {"warnings", warnings},
                  {"fit_warnings", fit.warnings},
                  {"job", job.empty() ? Json() : Json(job)},
                  {"assay_version", assay_version}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

PhaseRecord Result::record() const {
  PhaseRecord record{phase, pixel_size_A, mean_pattern, json()};
  record.pixel_height_A = calibration.row_step_A() / upsampling_factor;
  const auto add = [&](const char* name, Image<float> image) {
    if (!image.values.empty()) record.images[name] = std::move(image);
  };
  add("amplitude", amplitude);
  add("bright_field", bright_field);
  add("dark_field", dark_field);
  add("vacuum_probe", settings.vacuum_probe);
  add("mask", Image<float>(settings.mask));
  add("sidebands_real", sidebands.real);
  add("sidebands_imag", sidebands.imag);
  if (!sidebands.row_inv_A.empty()) {
    record.tables["sideband_frequencies"] = {{"row_inv_A", sidebands.row_inv_A},
                                             {"column_inv_A", sidebands.column_inv_A}};
  }
  if (!fit.trials.empty()) record.tables["trials"] = fit.trials;
  if (!rings.correlation.empty()) {
    record.tables["ring_correlation"] = {{"frequency_inv_A", rings.frequency_inv_A},
                                         {"correlation", rings.correlation}};
  }
  return record;
}

}  // namespace assay::ssb
