// A Result as JSON and as a record, and back.

#include <algorithm>

#include "core/fields_record.h"
#include "core/reject.h"
#include "ssb/fields.h"
#include "ssb/validate.h"

namespace assay::ssb {
namespace {

// The fit lies at the top, beside the result's own fields, whose times include the fit's.
FieldGroups groups_of(Result& result) {
  Fields fit = fields_of(result.fit);
  std::erase_if(fit, [](const Field& field) { return field.about.name == "seconds"; });
  for (Field& field : fit) {
    if (field.about.name == "warnings") field.about.name = "fit_warnings";
  }
  const std::vector<std::uint8_t>& mask = result.settings.mask.values;
  const Fields images_given{
      derived("masked_pixels", std::ssize(mask) - std::ranges::count(mask, 0)),
      derived("vacuum_probe", !result.settings.vacuum_probe.values.empty())};
  return {{"", join({fit, fields_of(result)})},
          {"calibration", fields_of(result.calibration)},
          {"given", join({fields_of(result.settings), images_given, fields_of(result.fit.options),
                          fields_of(result.image_options)})},
          {"source", stem::source_fields(result.source)}};
}

FieldGroups groups_to_read(const Result& result) { return groups_of(const_cast<Result&>(result)); }

void check_whole(const Result& result) {
  const Sidebands& sidebands = result.sidebands;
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
}

}  // namespace

std::string Result::json() const { return to_json(groups_to_read(*this)); }

PhaseRecord Result::record() const {
  PhaseRecord record;
  write_fields(groups_to_read(*this), record);
  record.quantity = quantity_of(image_options.method);
  record.pixel_size_A = pixel_size_A;
  record.pixel_height_A = pixel_size_A * (calibration.row_step_A() / calibration.column_step_A());
  return record;
}

Result Result::from_record(PhaseRecord record) {
  Result result;
  read_fields(std::move(record), groups_of(result));
  result.fit.seconds = result.seconds;
  for (const char* stage : {"read", "spectrum", "image"}) result.fit.seconds.erase(stage);
  Calibration& known = result.calibration;
  if (known.scan_matrix_A == std::array<double, 4>{})  // the earliest files have only the step
    known.scan_matrix_A = {known.scan_step_A, 0, 0, known.scan_step_A};
  check_whole(result);
  return result;
}

}  // namespace assay::ssb
