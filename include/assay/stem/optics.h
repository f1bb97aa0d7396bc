#pragma once

#include <array>
#include <string_view>

namespace assay::stem {

// The 14 terms through fifth order, as 25 numbers. Azimuths are in the scan's axes.
struct Aberrations {
  static constexpr std::array<std::string_view, 25> kNames{
      "C10_nm", "C12_nm",    "phi12_deg", "C21_nm",    "phi21_deg", "C23_nm", "phi23_deg",
      "C30_nm", "C32_nm",    "phi32_deg", "C34_nm",    "phi34_deg", "C41_nm", "phi41_deg",
      "C43_nm", "phi43_deg", "C45_nm",    "phi45_deg", "C50_nm",    "C52_nm", "phi52_deg",
      "C54_nm", "phi54_deg", "C56_nm",    "phi56_deg"};

  std::array<double, kNames.size()> values{};

  // These throw InputError for a name that is not in kNames.
  static std::size_t index_of(std::string_view name);
  double& operator[](std::string_view name) { return values[index_of(name)]; }
  double operator[](std::string_view name) const { return values[index_of(name)]; }
};

// All that a reconstruction needs to know about the instrument, and how the specimen lies in it.
struct Optics {
  Aberrations aberrations;
  double rotation_deg = 0;  // from the detector's axes to the scan's
  bool transposed = false;  // whether the detector's axes are exchanged first
  // The specimen scatters evenly over this depth, about the plane where C10 holds. Its layer at
  // depth z is displaced by z times the tilt, which is in the scan's axes.
  std::array<double, 2> tilt_mrad{};
  double depth_spread_nm = 0;
  // The rise of C10 with distance along each of the scan's axes. C10 itself holds at the middle.
  std::array<double, 2> defocus_slope{};
  // The log amplitude that is lost with each radian of phase, to absorption or strong scattering.
  double amplitude_contrast = 0;
  double focal_spread_nm = 0;   // the rms of a Gaussian
  double detector_blur_px = 0;  // likewise
  // A position that the calibration puts at (r, c) lies at
  // (1 + scale_excess) (r + scan_shear[0] r, c + scan_shear[1] r).
  double scale_excess = 0;
  std::array<double, 2> scan_shear{};
};

double wavelength_A(double voltage_kV);

// The rms difference of two wavefronts over the aperture, in radians, less the best plane.
double wavefront_error(const Aberrations& a, const Aberrations& b, double voltage_kV,
                       double semiangle_mrad);

}  // namespace assay::stem
