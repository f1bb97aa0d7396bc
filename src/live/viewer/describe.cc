#include "live/viewer/describe.h"

#include "assay/jobs/ptycho.h"
#include "core/numbers.h"
#include "core/reject.h"
#include "ssb/views.h"
#include "stem/optics/model.h"
#include "stem/spectrum_view.h"

namespace assay::live {
namespace {

constexpr Index kWidestTransform = 1024;
constexpr Index kWavefrontSide = 192;

// Each term's size at which it makes one radian at the aperture's edge, for the sliders' ranges.
Json describe_optics(const ssb::Result& result) {
  const stem::Units units(result.calibration.voltage_kV, result.calibration.semiangle_mrad);
  const auto& names = stem::Aberrations::kNames;
  Json values{{"rotation_deg", result.fit.rotation_deg}, {"transposed", result.fit.transposed}};
  for (const std::string_view name : names)
    values[std::string(name)] = result.fit.aberrations[name];
  Json terms = Json::array();
  for (const auto& [order, symmetry, index] : stem::kTerms) {
    terms.push_back({{"size", names.at(index)},
                     {"azimuth", symmetry > 0 ? Json(names.at(index + 1)) : Json()},
                     {"order", order},
                     {"symmetry", symmetry},
                     {"nm_per_radian", 1 / units.radians_per_nm(order)}});
  }
  return {{"values", values}, {"terms", terms}};
}

Json describe_geometry(const ssb::Result& result) {
  const stem::Calibration& known = result.calibration;
  const auto bin = static_cast<double>(result.settings.bin);
  const std::array<Index, 4> region = result.settings.region.value_or(std::array<Index, 4>{});
  return {{"step_A", {known.row_step_A(), known.column_step_A()}},
          {"shape", {known.scan_shape.rows, known.scan_shape.columns}},
          {"origin", {region[0], region[2]}},
          {"disk",
           {bin * (known.center_px[0] + 0.5) - 0.5, bin * (known.center_px[1] + 0.5) - 0.5,
            bin * known.disk_radius_px}},
          {"bin", bin},
          {"mrad", known.detector_step_mrad / bin}};
}

const Image<float>& phase_of(const Shown& shown, Index slice) {
  if (!shown.stack) return shown.result->phase;
  if (slice >= std::ssize(shown.stack->slices)) reject("There is no slice {}.", slice);
  return slice < 0 ? shown.stack->phase : shown.stack->slices[slice];
}

std::array<double, 2> pixel_of(const Shown& shown) {
  if (shown.stack) return {shown.stack->pixel_size_A, shown.stack->pixel_size_A};
  const ssb::Result& result = *shown.result;
  return {result.calibration.row_step_A() / result.upsampling_factor, result.pixel_size_A};
}

// Of the rows that a running image has reached, and out to a little past what SSB transfers.
std::string pack_transform(const Shown& shown, Index slice) {
  Image<float> phase = phase_of(shown, slice);
  while (phase.shape.rows > 1 && std::isnan(phase(phase.shape.rows - 1, 0))) --phase.shape.rows;
  phase.values.resize(phase.shape.size());
  std::ranges::replace_if(
      phase.values, [](float value) { return std::isnan(value); }, 0.0F);
  const stem::Calibration& known = shown.result->calibration;
  const double passed =
      shown.stack ? INFINITY
                  : 2.1 * stem::Units(known.voltage_kV, known.semiangle_mrad).aperture_radius();
  const auto [height, width] = pixel_of(shown);
  const auto bin = [](Index pixels, double size) {
    return 1 / (static_cast<double>(std::min(pixels, kWidestTransform)) * size);
  };
  return pack(
      {{"pixel", {bin(phase.shape.rows, height), bin(phase.shape.columns, width)}}},
      stem::draw_spectrum(phase, kWidestTransform, {2 * passed * height, 2 * passed * width}));
}

}  // namespace

Json describe(const Entry& entry) {
  Json json{{"name", entry.name}, {"has_result", !entry.result.empty()}, {"course", nullptr}};
  for (std::size_t i = 0; entry.course && i < kCourseNames.size(); ++i)
    json["course"][kCourseNames.at(i)] = {entry.course->values.at(i), entry.course->errors.at(i)};
  return json;
}

Json describe(const Shown& shown) {
  if (!shown.result) return nullptr;
  const ssb::Result& result = *shown.result;
  Json json{{"version", shown.version},
            {"is_rough", shown.is_rough},
            {"is_saved", shown.is_saved},
            {"optics", describe_optics(result)},
            {"geometry", describe_geometry(result)}};
  Json& facts = json["facts"] = Json::array();
  for (const auto& [label, value] :
       shown.stack ? jobs::summarize(*shown.stack) : jobs::summarize(result))
    facts.push_back(Json::array({label, value}));
  json["warnings"] = shown.stack ? shown.stack->warnings : result.warnings;
  json["quantity"] = quantity_of(result.image_options.method);
  if (shown.stack) {
    json["slices"] = {{"count", shown.stack->slices.size()},
                      {"first_nm", shown.stack->first_slice_nm},
                      {"thickness_nm", shown.stack->slice_thickness_nm}};
    return json;
  }
  json["method"] = name_of(result.image_options.method);
  if (shown.agreement) json["agreement"] = *shown.agreement;
  return json;
}

Json describe(const Explorer& explorer) {
  const FramesInfo& info = explorer.info();
  const auto or_null = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
  return {{"shape", {explorer.scan().rows, explorer.scan().columns}},
          {"detector", {info.detector_shape.rows, info.detector_shape.columns}},
          {"voltage_kV", or_null(info.voltage_kV)},
          {"semiangle_mrad", or_null(info.semiangle_mrad)},
          {"scan_step_A", or_null(info.scan_step_A)}};
}

Json describe(Board& board) {
  const Preview preview = board.preview.get();
  Json json{{"connected", board.connected.load()},
            {"disk_fault", board.disk_fault.get()},
            {"notes", board.recent_notes.get()},
            {"waiting", board.unfinished.get().size()},
            {"preview",
             {{"name", preview.name},
              {"number", preview.number},
              {"rows", preview.rows},
              {"is_final", preview.is_final}}}};
  if (const auto newest = board.newest.get()) {
    const Recording::Standing standing = newest->standing();
    const auto [lost, late, repeated, malformed] = standing.counts;
    json["scan"] = {{"name", newest->name()},
                    {"frames", newest->announced().frame_count},
                    {"received", standing.received},
                    {"closed", standing.closed},
                    {"lost", lost},
                    {"late", late},
                    {"repeated", repeated},
                    {"malformed", malformed}};
  }
  return json;
}

std::string pack(Json notes, const Image<float>& image) {
  notes["rows"] = image.shape.rows;
  notes["columns"] = image.shape.columns;
  std::string text =
      notes.dump(-1, ' ', false, Json::error_handler_t::replace);  // a name need not be UTF-8
  text.resize(round_up(std::ssize(text), sizeof(float)), ' ');
  const auto length = static_cast<std::uint32_t>(text.size());
  text.insert(0, reinterpret_cast<const char*>(&length), sizeof length);
  return std::move(text.append(reinterpret_cast<const char*>(image.values.data()),
                               image.values.size() * sizeof(float)));
}

std::string pack_picture(const Shown& shown, std::string_view kind, Index slice) {
  if (!shown.result) reject("There is no image yet.");
  const ssb::Result& result = *shown.result;
  if (kind == "phase") {
    Json notes{{"pixel", pixel_of(shown)}, {"shown", describe(shown)}};
    if (shown.stack && slice >= 0) notes["range"] = jobs::range_of_slices(*shown.stack);
    return pack(notes, phase_of(shown, slice));
  }
  if (kind == "transform") return pack_transform(shown, slice);
  if (kind == "wavefront") return pack({}, ssb::wavefront_map(result, kWavefrontSide));
  if (kind == "mean_pattern")
    return pack({}, shown.stack ? shown.stack->mean_pattern : result.mean_pattern);
  if (kind == "bright_field") return pack({}, result.bright_field);
  if (kind == "dark_field") return pack({}, result.dark_field);
  reject("There is no picture '{}'.", kind);
}

}  // namespace assay::live
