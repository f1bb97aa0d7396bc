#pragma once

#include <optional>

#include "assay/core/frames.h"
#include "ssb/backend.h"

// The ways of making an image from G. Frequencies are in aperture radii.
namespace assay::ssb {

using FineSpectrum = Image<std::complex<double>>;

struct Imaging {
  Context& context;
  const Backend& backend;
  const Geometry& geometry;
  Model model;
  Index factor;
  double aperture_radius = 1;  // in 1/angstrom
  ImageOptions options = {};
  std::span<const Drift> drifts = {};  // of the scans that were summed
  double unexplained = 0;              // the share of the signal that the model misses
  bool has_lattice = false;            // whether the strongest frequencies are Bragg peaks

  [[nodiscard]] Shape shape() const {
    return {factor * geometry.scan.rows, factor * geometry.scan.columns};
  }
  [[nodiscard]] Vector2 frequency(Index row, Index column) const;

  // How many frequencies of the image fold onto one of the scan's, on average.
  [[nodiscard]] double aliases() const;

  // What the drifts multiply a frequency by, once their whole steps are taken out.
  [[nodiscard]] bool is_summed_unevenly() const { return !drifts.empty(); }
  [[nodiscard]] std::complex<double> of_summing(const Eigen::Vector2<Index>& bins) const;
};

struct Picture {
  Image<float> phase;
  Image<float> amplitude;
  RingCorrelation rings;
  std::optional<double> loss;
  std::optional<std::array<double, 2>> quantitative_band;
};

// `given` has the geometry as it was calibrated.
Picture make_picture(const Imaging& given);

}  // namespace assay::ssb
