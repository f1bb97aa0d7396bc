#include "ssb/image/factor.h"

#include <algorithm>
#include <cmath>

#include "core/numbers.h"
#include "core/reject.h"
#include "ssb/stem.h"
#include "stem/optics/model.h"

namespace assay::ssb {

int sufficient_factor(const Calibration& calibration) {
  const Units units(calibration.voltage_kV, calibration.semiangle_mrad);
  return static_cast<int>(
      std::max(1.0, std::ceil(4 * units.aperture_radius() * calibration.longest_step_A() - 1e-12)));
}

int automatic_factor(const Calibration& calibration) {
  const Shape scan = calibration.scan_shape;
  const auto largest = static_cast<int>(kMaxAutomaticImageSide / std::max(scan.rows, scan.columns));
  return std::max(1, std::min(largest, sufficient_factor(calibration)));
}

void check_factor(int factor, const ImageOptions& options, const Calibration& calibration) {
  constexpr double kMostAliases = 400;
  if (factor < 1) reject("The upsampling factor must be at least 1, not {}.", factor);
  const Shape image{factor * calibration.scan_shape.rows, factor * calibration.scan_shape.columns};
  if (std::max(image.rows, image.columns) > kMaxImageSide) {
    reject("Upsampling by {} would give an image of {} x {} pixels, and the limit is {} a side.",
           factor, image.rows, image.columns, kMaxImageSide);
  }
  const Method method = options.method;
  if (!options.damping || (method != Method::phase && method != Method::complex)) return;
  const Units units(calibration.voltage_kV, calibration.semiangle_mrad);
  const auto [a, b, c, d] = calibration.scan_matrix_A;
  const double passed = kPi * square(2 * units.aperture_radius()) * std::abs(a * d - b * c);
  if (const double count = std::min<double>(passed, factor * factor); count > kMostAliases) {
    reject(
        "With a damping, the method {} solves for at most {} aliases, but this image has {:.0f}; "
        "upsample by less.",
        name_of(method), kMostAliases, count);
  }
}

}  // namespace assay::ssb
