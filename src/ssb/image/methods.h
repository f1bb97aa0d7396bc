#pragma once

#include <optional>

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

  [[nodiscard]] Shape shape() const {
    return {factor * geometry.scan.rows, factor * geometry.scan.columns};
  }
  [[nodiscard]] Vector2 frequency(Index row, Index column) const;
};

struct Picture {
  Image<float> phase;
  Image<float> amplitude;
  RingCorrelation rings;
  std::optional<double> loss;
};

Picture make_picture(const Imaging& job);

}  // namespace assay::ssb
