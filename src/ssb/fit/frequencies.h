#pragma once

#include <optional>
#include <vector>

#include "ssb/backend.h"

namespace assay::ssb {

inline constexpr double kPassband = 1.9;  // in aperture radii; the overlap ends at 2

// A DFT index with both parts signed.
using Frequency = Eigen::Vector2<Index>;

// One of each pair q and -q, below `limit`. The origin is left out, and so are the Nyquist axes,
// which have no definite sign.
std::vector<Frequency> half_plane(const Geometry& geometry, double limit);

// The power of G at each frequency, for one pixel, without what flicker and descan would explain.
class PowerMap {
 public:
  PowerMap(Image<double> half_spectrum, Shape scan, Index pixel_count);

  [[nodiscard]] Shape scan() const { return scan_; }
  [[nodiscard]] double noise_floor() const { return floor_; }
  [[nodiscard]] double noise_scatter() const { return scatter_; }  // of the power about that floor
  [[nodiscard]] double excess(const Frequency& frequency) const;

 private:
  Image<double> power_;
  Shape scan_;
  double floor_;
  double scatter_;
};

// The stored bin that holds a frequency or, if `conjugate`, its mirror image.
struct StoredBin {
  Bin bin;
  bool conjugate;
};
StoredBin locate(const Frequency& frequency, Shape scan);

// Scan noise, drift and descan gather on the axes and near the origin.
bool is_suspect(const Frequency& frequency);

struct Choice {
  Frequency frequency;
  bool sharp = false;  // a Bragg peak, whose true frequency lies between the bins
};

// Up to `count` frequencies within the passband, strongest first.
std::vector<Choice> strongest_frequencies(const PowerMap& map, const Geometry& geometry,
                                          Index count);

// For specimens too weak to rank: up to `count` low frequencies, evenly spread, lowest first.
std::vector<Choice> low_frequencies(const Geometry& geometry, Index count);

}  // namespace assay::ssb
