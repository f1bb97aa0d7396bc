#include "ssb/validate.h"

#include <algorithm>

#include "core/context.h"
#include "core/memory.h"
#include "core/reject.h"
#include "ssb/budget.h"
#include "ssb/fields.h"
#include "ssb/fit/constraints.h"
#include "ssb/image/factor.h"
#include "ssb/stem.h"

namespace assay::ssb {

void check_search(const SearchOptions& options, const Calibration& calibration) {
  Optics optics{{}, options.rotation_deg.value_or(0)};
  for (const auto& [name, value] : options.aberrations) optics.aberrations[name] = value;
  optics.focal_spread_nm = options.focal_spread_nm.value_or(0);
  optics.detector_blur_px = options.detector_blur_px.value_or(0);
  check_optics(optics, calibration);
  check_ranges(fields_to_read(options));
  if (options.search == Search::none &&
      (options.tilt == true || options.other_branch || options.defocus_range_nm)) {
    reject("The tilt, the other branch and a defocus range all need a search.");
  }
  if (options.defocus_range_nm) {
    const auto [low, high] = *options.defocus_range_nm;
    if (!(low < high)) reject("The defocus range must rise, but it is {} to {} nm.", low, high);
    if (options.aberrations.contains("C10_nm")) reject("C10_nm is held, so it can have no range.");
  }
  const Constraints constraints(options, {calibration.voltage_kV, calibration.semiangle_mrad});
  if (options.other_branch && !constraints.allows_other_branch()) {
    reject("The other branch would change the rotation, defocus or other values that were given.");
  }
}

void check_image(const ImageOptions& options) {
  constexpr std::array kDamped{Method::phase, Method::complex, Method::matched, Method::wdd};
  if (options.damping && std::ranges::find(kDamped, options.method) == kDamped.end())
    reject("The method {} has no damping.", name_of(options.method));
  check_ranges(fields_to_read(options));
  if (options.highpass_inv_A && options.lowpass_inv_A &&
      options.highpass_inv_A >= options.lowpass_inv_A) {
    reject("The high-pass frequency must be below the low-pass one, or nothing is left.");
  }
}

void validate(const FramesInfo& source, const Settings& settings, const SearchOptions& options,
              std::optional<int> upsampling_factor, const ImageOptions& image) try {
  check_image(image);
  const Context context(affordable_execution(source, settings));
  const Calibration given = given_calibration(source, settings);
  check_search(options, given);
  const int factor = upsampling_factor.value_or(automatic_factor(given));
  check_factor(factor, image, given);
  require_memory(
      "the image",
      static_cast<double>(image_bytes(factor, image.method, given.scan_shape, context.threads())),
      context.memory_limit());
} catch (const InputError& error) {
  throw InputError(source.with_warnings(error.what()));
}

}  // namespace assay::ssb
