#pragma once

#include <memory>

#include "ptycho/backend.h"
#include "stem/calibration/known_scan.h"
#include "stem/optics/aperture.h"

// Which of the detector's pixels are used, and the windows that model them. Lengths on the specimen
// are in periods of the aperture's radius, which is the wavelength over the semiangle.
namespace assay::ptycho {

using stem::Vector2;

inline constexpr Index kMostOversampling = 4;

// A window, and where the detector and the optical axis lie in it.
struct Layout {
  Window window;
  std::array<Index, 2> first_pixel{};  // of the detector, for the window's own
  Vector2 axis;                        // in frequencies

  // The window's part of an image of the whole Detector, with zero for NaN.
  [[nodiscard]] Image<float> cut(const Image<float>& whole) const;
};

// A crop of the frames, with squares of `bin` pixels added.
struct Detector {
  // It bins as far as a probe of this width allows.
  Detector(const stem::KnownScan& scan, double probe_width);

  [[nodiscard]] Layout layout(Index side, Index oversampling) const;

  // The least that keeps a wave of this width from wrapping around.
  [[nodiscard]] Index oversampling_for(double probe_width) const;

  // Of a window that just holds the disk.
  [[nodiscard]] double least_side(Index oversampling) const {
    return 2.2 * disk.long_radius() * static_cast<double>(oversampling);
  }

  // One that holds little more than the disk, and one that holds all of this detector.
  [[nodiscard]] Index coarse_side(Index oversampling) const;
  [[nodiscard]] Index fine_side(Index oversampling) const;

  [[nodiscard]] Likelihood likelihood(const Layout& layout) const;

  Index bin;
  Crop crop;  // its shape is that of the binned pixels
  stem::Disk disk;
  Image<float> mean;  // never negative, and NaN at bad pixels
  double level = 0;   // the mean within the disk
  std::shared_ptr<const stem::MeasuredAperture> aperture;
};

// The smallest of kWindowSides from `least` up, or else the largest.
Index window_side(double least);

}  // namespace assay::ptycho
