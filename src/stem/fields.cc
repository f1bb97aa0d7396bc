#include "stem/fields.h"

#include "core/reject.h"

namespace assay::stem {
namespace {

// One option for two members: a step, or a matrix.
Field declare_steps(std::optional<double>& step, std::optional<std::array<double, 4>>& matrix,
                    const About& about) {
  const auto get = [&step, &matrix]() -> Value {
    if (matrix) return std::vector<double>(matrix->begin(), matrix->end());
    return step ? std::vector{*step} : Value();
  };
  return {about, ValueKind::numbers, get, [&step, &matrix](const Value& value) {
            const auto& given = std::get<std::vector<double>>(value);
            if (given.size() == 1) {
              step = given[0];
            } else if (given.size() == 2 && given[0] > 0 && given[1] > 0) {
              matrix = {given[0], 0, 0, given[1]};
            } else if (given.size() == 4) {
              matrix = {given[0], given[1], given[2], given[3]};
            } else {
              reject("The scan step must be one number, two positive ones, or a matrix's four.");
            }
          }};
}

Field declare_aberrations(Aberrations& aberrations, const About& about) {
  const auto get = [&aberrations] {
    NamedNumbers values;
    for (const std::string_view name : Aberrations::kNames)
      values.emplace_back(name, aberrations[name]);
    return values;
  };
  return {about, ValueKind::named, get, [&aberrations](const Value& values) {
            aberrations = {};
            for (const auto& [name, value] : std::get<NamedNumbers>(values))
              aberrations[name] = value;
          }};
}

Field declare_first(std::vector<std::filesystem::path>& files, const About& about) {
  return {about, ValueKind::text, [&files] { return files.empty() ? Value() : files[0].string(); },
          [&files](const Value& path) { files = {std::get<std::string>(path)}; }};
}

Field declare_drifts(std::vector<Drift>& drifts, int axis, const About& about) {
  const auto get = [&drifts, axis] {
    std::vector<double> steps;
    for (const Drift& drift : drifts) steps.push_back(drift.at(axis));
    return steps.empty() ? Value() : steps;
  };
  return {about, ValueKind::numbers, get, [&drifts, axis](const Value& value) {
            const auto& steps = std::get<std::vector<double>>(value);
            drifts.resize(steps.size());
            for (std::size_t i = 0; i < steps.size(); ++i) drifts[i].at(axis) = steps[i];
          }};
}

ElementType require_element_type(std::string_view name) {
  if (const auto type = find_element_type(name)) return *type;
  reject("There is no element type '{}'.", name);
}

}  // namespace

Fields fields_of(Settings& settings) {
  // This does not compile if a member is missed.
  auto& [voltage, semiangle, step, matrix, shape, detector_step, center, bin, region, mask,
         vacuum_probe, clean, taper, execution] = settings;
  return {
      declare(voltage, {"voltage_kV", "The accelerating voltage; needed unless the file has it",
                        "--voltage KV"}),
      declare(semiangle,
              {"semiangle_mrad", "The probe's convergence semiangle; needed unless the file has it",
               "--semiangle MRAD"}),
      declare_steps(step, matrix,
                    {"scan_step_A",
                     "One step, a row step and a column step, or a 2 x 2 matrix row by row; needed "
                     "unless the file has it",
                     "--scan-step ANGSTROM"}),
      declare(shape,
              {"scan_shape", "The scan's rows and columns; needed for a plain stack of frames",
               "--scan-shape ROWSxCOLS"}),
      declare(detector_step,
              {"detector_step_mrad", "The angle of one pixel; by default, from the disk's radius",
               "--detector-step MRAD"}),
      declare(center, {"center_px", "The disk's centre in pixels; by default it is measured",
                       "--center ROW,COL"}),
      declare(bin, {"bin", "Add squares of this many detector pixels a side", "--bin N"}),
      declare(region, {"region", "Use only these scan rows and columns; the ends are excluded",
                       "--region TOP,BOTTOM,LEFT,RIGHT"}),
      declare(mask, {"mask", "A table of the detector's shape; its nonzero pixels are left out",
                     "--mask FILE"}),
      declare(vacuum_probe,
              {"vacuum_probe", "A pattern taken through vacuum, which then gives the aperture",
               "--vacuum-probe FILE"}),
      declare(clean, {"clean", "Mend hot pixels, spikes, bad frames, a dark offset and descan",
                      "--no-clean"}),
      declare(taper, {"taper_px", "Fade the signal over this many positions at the scan's edges",
                      "--taper N"}),
  };
}

Fields fields_of(Calibration& calibration) {
  auto& [voltage, semiangle, matrix, step, shape, detector_step, center, radius, ellipticity,
         ellipticity_error, azimuth, dark_offset, clipped, pixels, bad_pixels, bad_frames, descan] =
      calibration;
  return {
      declare(voltage, {"voltage_kV", "The accelerating voltage"}),
      declare(semiangle, {"semiangle_mrad", "The probe's convergence semiangle"}),
      declare(step, {"scan_step_A", "The step from one column of the scan to the next"}),
      declare(matrix, {"scan_matrix_A", "Row by row, the matrix from scan indices to places"}),
      declare(shape, {"scan_shape", "The rows and columns of the scan that were used"}),
      declare(detector_step, {"detector_step_mrad", "The angle of one detector pixel"}),
      declare(center, {"center_px", "The disk's centre on the detector"}),
      declare(radius, {"disk_radius_px", "The disk's radius on the detector"}),
      declare(ellipticity, {"ellipticity", "The disk's long axis over its short one, less 1"}),
      declare(ellipticity_error, {"ellipticity_error", "Its standard error"}),
      declare(azimuth, {"ellipse_azimuth_deg", "The azimuth of that long axis on the detector"}),
      declare(dark_offset, {"dark_offset", "The counts that were taken from every value"}),
      declare(clipped, {"clipped_share", "The share of the disk's values that are clipped"}),
      declare(pixels, {"disk_pixels", "How many of the disk's pixels were used"}),
      declare(bad_pixels, {"bad_pixels", "How many pixels were hot, dead, flagged or masked"}),
      declare(bad_frames, {"bad_frames", "How many frames were empty, overexposed or flyback"}),
      declare(descan,
              {"descan_px", "The disk's drift from one corner of the scan to the opposite"}),
  };
}

Fields fields_of(Optics& optics) {
  auto& [aberrations, rotation, transposed, tilt, depth, slope, contrast, spread, blur, scale,
         shear] = optics;
  return {
      declare_aberrations(aberrations,
                          {"aberrations", "By names such as C10_nm; any left out are zero"}),
      declare(rotation, {"rotation_deg", "The rotation from the detector's axes to the scan's"}),
      declare(transposed, {"transposed", "Whether the detector's axes are exchanged first"}),
      declare(tilt, {"tilt_mrad", "The specimen's tilt, in the scan's axes"}),
      declare(depth, {"depth_spread_nm", "The depth over which the specimen scatters"}),
      declare(slope, {"defocus_slope", "How much C10 rises with distance along the scan's axes"}),
      declare(contrast, {"amplitude_contrast", "The log amplitude that is lost with each radian"}),
      declare(spread, {"focal_spread_nm", "The rms spread of the defocus"}),
      declare(blur, {"detector_blur_px", "The rms width of the detector's blur"}),
      declare(scale, {"scale_excess",
                      "The true product of step and semiangle over the calibration's, less 1"}),
      declare(shear, {"scan_shear",
                      "How much further each row lies along each axis, as a share of its step"}),
  };
}

Fields source_fields(FramesInfo& source) {
  return {
      declare(source.format, {"format", "The kind of file"}),
      declare_first(source.files, {"path", "The file that was named"}),
      declare(source.dataset, {"dataset", "The dataset within it"}),
      declare(source.element_type, require_element_type, {"element_type", "The type of a count"}),
      declare(source.detector_shape, {"detector_shape", "The detector's rows and columns"}),
      declare(source.summed, {"summed", "How many scans were added"}),
      declare_drifts(source.drifts, 0, {"drift_rows", "How many rows each of them had drifted"}),
      declare_drifts(source.drifts, 1, {"drift_columns", "How many columns"}),
      declare(source.voltage_kV, {"voltage_kV", "The voltage that the file gives"}),
      declare(source.semiangle_mrad, {"semiangle_mrad", "The semiangle that the file gives"}),
      declare(source.scan_step_A, {"scan_step_A", "The step that the file gives"}),
      declare(source.row_step_A, {"row_step_A", "Its step between rows, if that differs"}),
  };
}

}  // namespace assay::stem
