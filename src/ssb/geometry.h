#pragma once

#include <Eigen/Core>

#include <compare>
#include <memory>
#include <vector>

#include "ssb/stem.h"
#include "stem/clean/clean.h"
#include "stem/optics/aperture.h"
#include "stem/optics/model.h"

// Where the detector's pixels and the scan's frequencies lie.
namespace assay::ssb {

// Detector pixels in aperture radii and the detector's own axes, with the disk made round.
struct Pixels {
  std::vector<Vector2> positions;
  Aperture aperture;

  [[nodiscard]] double sum_aperture(int power) const;

  // How many rows and columns pixel i lies from the first.
  [[nodiscard]] Eigen::Vector2<Index> cell(Index i) const;

  // Whether pixel i is so close to the disk's edge that descan leaves a trace in it.
  [[nodiscard]] bool near_rim(Index i) const;
};

struct Geometry {
  Shape scan;
  Eigen::Matrix2d frequency_steps;  // of the scan's DFT, in aperture radii; a column for each axis
  Pixels pixels;

  // `steps` is the scan matrix times the aperture's radius.
  Geometry(const CleanScan& clean, const Eigen::Matrix2d& steps,
           std::shared_ptr<const MeasuredAperture> measured = {});

  [[nodiscard]] Vector2 frequency(const Vector2& bins) const { return frequency_steps * bins; }

  // With the frequencies that a model's scale and shear give. The backends' kernels apply this
  // themselves.
  [[nodiscard]] Geometry strained(const Model& model) const;

  // From the scan's middle, in periods of the aperture's radius.
  [[nodiscard]] Vector2 place(const Vector2& position) const;

  // The most bins along an axis that a frequency of unit length can have.
  [[nodiscard]] double bins_per_radius(int axis) const;

  // Every n-th pixel, for the work that needs only a fair share of them.
  [[nodiscard]] std::vector<Index> spread_pixels(Index at_least) const;
  [[nodiscard]] std::vector<Index> all_pixels() const {
    return spread_pixels(std::ssize(pixels.positions));
  }
};

// An index of the half spectrum: any row, and a column up to half the scan's.
struct Bin {
  Index row;
  Index column;

  auto operator<=>(const Bin&) const = default;
};

}  // namespace assay::ssb
