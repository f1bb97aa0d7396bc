#include "assay/ssb/ssb.h"
#include "core/reject.h"

namespace assay::ssb {

Settings reuse_calibration(const Result& earlier, const FramesInfo& source, Settings given) {
  const Calibration& known = earlier.calibration;
  const FramesInfo& file = earlier.source;
  const auto fill = [](std::optional<double>& setting, double value, std::optional<double> then,
                       std::optional<double> now) {
    if (!setting && (!now || now == then)) setting = value;
  };
  // The aberrations go with the step that the fit measured, unless the semiangle is now mended.
  const double scale = given.semiangle_mrad.value_or(known.semiangle_mrad) == known.semiangle_mrad
                           ? 1 + earlier.fit.scale_excess
                           : 1;
  fill(given.voltage_kV, known.voltage_kV, file.voltage_kV, source.voltage_kV);
  fill(given.semiangle_mrad, known.semiangle_mrad, file.semiangle_mrad, source.semiangle_mrad);
  const double step = known.column_step_A();
  // A doubtful step still shows whether the magnification has changed.
  const bool recorded =
      source.scan_step_A && (source.step_doubt.empty() || source.scan_step_A != file.scan_step_A);
  if (!given.scan_step_A && !given.scan_matrix_A && !recorded) {
    if (known.scan_matrix_A == std::array{step, 0.0, 0.0, step}) {
      given.scan_step_A = scale * step;
    } else {
      given.scan_matrix_A = known.scan_matrix_A;
      for (double& entry : *given.scan_matrix_A) entry *= scale;
    }
  }
  if (!given.detector_step_mrad && earlier.settings.detector_step_mrad) {
    given.detector_step_mrad =
        *earlier.settings.detector_step_mrad *
        (static_cast<double>(given.bin) / static_cast<double>(earlier.settings.bin));
  }
  return given;
}

SearchOptions reuse_optics(const Fit& earlier, Refit refit, SearchOptions given) {
  if (refit == Refit::full) return given;
  if (earlier.trusted_order == 0 && earlier.options.search != Search::none) {
    reject("The earlier result found no signal, so its optics are only a guess.");
  }
  if (given.search != Search::standard) reject("A search can be chosen only with a full refit.");
  given.search = refit == Refit::none ? Search::none : Search::primary;
  if (!given.rotation_deg) given.rotation_deg = earlier.rotation_deg;
  if (!given.transposed) given.transposed = earlier.transposed;
  if (!given.focal_spread_nm) given.focal_spread_nm = earlier.focal_spread_nm;

  for (const std::string_view name : Aberrations::kNames) {
    if (refit == Refit::none || name != "C10_nm")
      given.aberrations.emplace(name, earlier.aberrations[name]);
  }
  return given;
}

}  // namespace assay::ssb
