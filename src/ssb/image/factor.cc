#include "ssb/image/factor.h"

#include <algorithm>
#include <cmath>

#include "core/memory.h"
#include "core/reject.h"
#include "ssb/model.h"

namespace assay::ssb {

int sufficient_factor(const Calibration& calibration) {
  const Units units(calibration.voltage_kV, calibration.semiangle_mrad);
  return static_cast<int>(
      std::max(1.0, std::ceil(4 * units.aperture_radius() * calibration.scan_step_A - 1e-12)));
}

int automatic_factor(const Calibration& calibration) {
  const Shape scan = calibration.scan_shape;
  const auto largest = static_cast<int>(kMaxAutomaticImageSide / std::max(scan.rows, scan.columns));
  return std::max(1, std::min(largest, sufficient_factor(calibration)));
}

void check_factor(int factor, Shape scan, const Context& context, Index memory) {
  if (factor < 1) reject("The upsampling factor must be at least 1, not {}.", factor);
  const Shape image{factor * scan.rows, factor * scan.columns};
  if (std::max(image.rows, image.columns) > kMaxImageSide) {
    reject("Upsampling by {} would give an image of {} x {} pixels, and the limit is {} a side.",
           factor, image.rows, image.columns, kMaxImageSide);
  }
  // Two halves' spectra, a half-plane in double precision, and each thread's partial sums.
  const Index bytes_per_pixel = 2 * 16 + 8 + 8 * Index{context.threads()};
  require_memory("the image", static_cast<double>(bytes_per_pixel * image.size()), memory);
}

}  // namespace assay::ssb
