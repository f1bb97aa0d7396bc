#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <optional>
#include <string>

#include "assay/core/error.h"
#include "assay/core/execution.h"
#include "assay/core/image.h"

// How a 4D-STEM scan is read, and what is then known of it. Every pair is (row, column).
namespace assay::stem {

// A value given here wins over the source's own, and over what would be measured.
struct Settings {
  std::optional<double> voltage_kV = {};
  std::optional<double> semiangle_mrad = {};
  std::optional<double> scan_step_A = {};
  // In place of `scan_step_A`. Row by row, the matrix that turns a scan position's indices into
  // its place. Azimuths, the rotation and the tilt are then in the axes of that place.
  std::optional<std::array<double, 4>> scan_matrix_A = {};
  std::optional<Shape> scan_shape = {};
  std::optional<double> detector_step_mrad = {};
  std::optional<std::array<double, 2>> center_px = {};
  // Adds squares of this many pixels a side. The centre and the detector step are then those of the
  // binned pixels; the mask and the vacuum probe are not.
  Index bin = 1;
  // The part of the scan to use: its first row, end row, first column and end column.
  std::optional<std::array<Index, 4>> region = {};
  Image<std::uint8_t> mask = {};   // of the detector's shape; pixels that are not zero are left out
  Image<float> vacuum_probe = {};  // intensities on the detector; the aperture is then measured
  bool clean = true;               // mend hot pixels, bad frames, a dark offset and descan
  Index taper_px = 0;              // fades the signal over this many positions at the scan's edges
  Execution execution = {};
};

// What was given or measured before any fit.
struct Calibration {
  double voltage_kV = 0;
  double semiangle_mrad = 0;
  std::array<double, 4> scan_matrix_A{};  // as in Settings; all of the scan's geometry
  double scan_step_A = 0;                 // reports column_step_A()
  Shape scan_shape;
  double detector_step_mrad = 0;
  std::array<double, 2> center_px{};
  double disk_radius_px = 0;
  // The disk's long axis over its short one, less 1; zero unless its rim shows that it is oval. The
  // radius and the detector step are then geometric means.
  double ellipticity = 0;
  double ellipticity_error = 0;
  double ellipse_azimuth_deg = 0;  // of the long axis, on the detector
  double dark_offset = 0;          // counts that were taken from every value
  double clipped_share = 0;        // of the disk's values
  Index disk_pixels = 0;
  Index bad_pixels = 0;
  Index bad_frames = 0;
  double descan_px = 0;  // the drift removed, from one corner of the scan to the opposite one

  [[nodiscard]] double row_step_A() const { return std::hypot(scan_matrix_A[0], scan_matrix_A[2]); }
  [[nodiscard]] double column_step_A() const {
    return std::hypot(scan_matrix_A[1], scan_matrix_A[3]);
  }
  [[nodiscard]] double longest_step_A() const { return std::max(row_step_A(), column_step_A()); }
};

// A scan's frames, with all that reading them has shown. Only the engines see inside it.
struct KnownScan;

// The mean pattern shows no bright-field disk.
class NoDiskError : public InputError {
 public:
  NoDiskError(const std::string& message, Image<float> pattern)
      : InputError(message), pattern_(std::make_shared<Image<float>>(std::move(pattern))) {}

  [[nodiscard]] const Image<float>& mean_pattern() const { return *pattern_; }

 private:
  std::shared_ptr<const Image<float>> pattern_;  // shared, so that copying cannot throw
};

}  // namespace assay::stem
