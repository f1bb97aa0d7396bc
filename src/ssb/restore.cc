// A Result from its record. Earlier releases wrote fewer keys.

#include <nlohmann/json.hpp>

#include "assay/ssb/ssb.h"
#include "core/reject.h"
#include "ssb/validate.h"

namespace assay::ssb {
namespace {

using Json = nlohmann::json;

// Each field keeps its default where its key is absent or null.
class Fields {
 public:
  explicit Fields(const Json& object) : object_(object) {}

  template <typename T>
  const Fields& operator()(const char* key, T& field) const {
    if (const auto found = object_.find(key); found != object_.end() && !found->is_null())
      read(*found, field);
    return *this;
  }

 private:
  template <typename T>
  static void read(const Json& value, T& field) {
    value.get_to(field);
  }
  static void read(const Json& value, bool& field) {
    field = value.is_boolean() ? value.get<bool>() : value != 0;
  }
  static void read(const Json& value, Shape& field) { field = {value.at(0), value.at(1)}; }
  static void read(const Json& value, Search& field) {
    field = parse_search(value.get<std::string>());
  }
  static void read(const Json& value, Method& field) {
    field = parse_method(value.get<std::string>());
  }
  template <typename T>
  static void read(const Json& value, std::optional<T>& field) {
    read(value, field.emplace());
  }

  const Json& object_;
};

void restore_calibration(const Json& json, Calibration& c) {
  Fields{json}("voltage_kV", c.voltage_kV)("semiangle_mrad", c.semiangle_mrad)("scan_step_A",
                                                                               c.scan_step_A);
  c.scan_matrix_A = {c.scan_step_A, 0, 0, c.scan_step_A};
  const Fields read(json);
  read("scan_matrix_A", c.scan_matrix_A)("scan_shape", c.scan_shape);
  read("detector_step_mrad", c.detector_step_mrad)("center_px", c.center_px);
  read("disk_radius_px", c.disk_radius_px)("disk_pixels", c.disk_pixels);
  read("bad_pixels", c.bad_pixels)("bad_frames", c.bad_frames)("descan_px", c.descan_px);
}

void restore_given(const Json& json, Settings& settings, SearchOptions& options,
                   ImageOptions& image) {
  const Fields read(json);
  read("detector_step_mrad", settings.detector_step_mrad)("center_px", settings.center_px);
  read("clean", settings.clean)("region", settings.region)("taper_px", settings.taper_px);
  read("bin", settings.bin)("search", options.search)("rotation_deg", options.rotation_deg);
  read("transposed", options.transposed)("aberrations", options.aberrations)("tilt", options.tilt);
  read("trials", options.trials)("seed", options.seed)("other_branch", options.other_branch);
  read("defocus_range_nm", options.defocus_range_nm)("damping", image.damping);
  read("lowpass_inv_A", image.lowpass_inv_A)("highpass_inv_A", image.highpass_inv_A);
}

void restore_source(const Json& json, FramesInfo& source) {
  std::string path;
  std::string type;
  const Fields read(json);
  read("format", source.format)("path", path)("dataset", source.dataset)("element_type", type);
  read("detector_shape", source.detector_shape)("summed", source.summed);
  read("voltage_kV", source.voltage_kV)("semiangle_mrad", source.semiangle_mrad);
  read("scan_step_A", source.scan_step_A)("row_step_A", source.row_step_A);
  if (!path.empty()) source.files = {path};
  for (int i = 0; i <= static_cast<int>(ElementType::longdouble); ++i) {
    if (name_of(static_cast<ElementType>(i)) == type)
      source.element_type = static_cast<ElementType>(i);
  }
}

void restore_json(const Json& json, Result& result) {
  Fit& fit = result.fit;
  for (const auto& [name, value] : json.at("aberrations").items()) fit.aberrations[name] = value;
  const Fields read(json);
  read("rotation_deg", fit.rotation_deg)("transposed", fit.transposed)("tilt_mrad", fit.tilt_mrad);
  read("trusted_order", fit.trusted_order)("rotation_resolved", fit.rotation_resolved);
  read("depth_spread_nm", fit.depth_spread_nm)("errors", fit.errors)("agreement", fit.agreement);
  read("signal_z", fit.signal_z)("explained", fit.explained)("fit_warnings", fit.warnings);
  read("method", result.image_options.method)("resolution_A", result.rings.resolution_A);
  read("loss", result.loss)("upsampling_factor", result.upsampling_factor)("job", result.job);
  read("pixel_size_A", result.pixel_size_A)("backend", result.backend)("threads", result.threads);
  read("fallbacks", result.fallbacks)("rereads", result.rereads)("seconds", result.seconds);
  read("warnings", result.warnings)("assay_version", result.assay_version);
  fit.seconds = result.seconds;
  for (const char* stage : {"read", "spectrum", "image"}) fit.seconds.erase(stage);
  restore_calibration(json.at("calibration"), result.calibration);
  restore_given(json.at("given"), result.settings, fit.options, result.image_options);
  restore_source(json.at("source"), result.source);
}

}  // namespace

Result Result::from_record(PhaseRecord record) {
  Result result;
  try {
    restore_json(Json::parse(record.json), result);
  } catch (const Json::exception& error) {
    reject("The result is damaged: {}.", error.what());
  }
  result.phase = std::move(record.phase);
  result.mean_pattern = std::move(record.mean_pattern);
  result.amplitude = std::move(record.images["amplitude"]);
  result.bright_field = std::move(record.images["bright_field"]);
  result.dark_field = std::move(record.images["dark_field"]);
  result.settings.vacuum_probe = std::move(record.images["vacuum_probe"]);
  const Image<float>& mask = record.images["mask"];
  result.settings.mask.shape = mask.shape;
  for (const float value : mask.values) result.settings.mask.values.push_back(value != 0 ? 1 : 0);
  result.fit.trials = std::move(record.tables["trials"]);
  auto& rings = record.tables["ring_correlation"];
  result.rings.frequency_inv_A = std::move(rings["frequency_inv_A"]);
  result.rings.correlation = std::move(rings["correlation"]);
  auto& frequencies = record.tables["sideband_frequencies"];
  const Sidebands& sidebands =
      result.sidebands = {frequencies["row_inv_A"], frequencies["column_inv_A"],
                          record.images["sidebands_real"], record.images["sidebands_imag"]};

  const Shape stack = sidebands.real.shape;
  if (result.phase.values.empty() || result.mean_pattern.values.empty() ||
      result.upsampling_factor < 1 || result.settings.bin < 1 ||
      !(result.pixel_size_A > 1e-9 && result.pixel_size_A < 1e9) ||
      !(result.calibration.disk_radius_px >= 1) || stack != sidebands.imag.shape ||
      stack.rows != stack.columns * std::ssize(sidebands.row_inv_A) ||
      sidebands.row_inv_A.size() != sidebands.column_inv_A.size() ||
      result.rings.correlation.size() != result.rings.frequency_inv_A.size()) {
    reject("The result is damaged: its parts do not fit together.");
  }
  check_optics(result.fit, result.calibration);
  return result;
}

}  // namespace assay::ssb
