#pragma once

#include <span>
#include <vector>

#include "ssb/geometry.h"

// The specimen's power and the noise's, as functions of the frequency's radius.
namespace assay::ssb {

// Rings of frequencies, which widen as they go out.
class RingScale {
 public:
  explicit RingScale(const Geometry& geometry);

  [[nodiscard]] Index count() const { return ring_of(passband_) + 1; }
  [[nodiscard]] Index ring_of(double radius) const;
  [[nodiscard]] double inner_radius(Index ring) const;

 private:
  double pitch_;
  double passband_;
};

// A measured power, and what noise alone would give it on average, or that up to a common factor.
struct Reading {
  Index ring;
  double power;
  double noise;
};

// That factor, for each ring.
std::vector<double> noise_by_ring(std::span<const Reading> readings, Index rings);

// The likeliest power above the noise, by one step from `before`. A ring that is too faint to tell
// follows a smooth curve through them all. Several spectra may follow one another.
std::vector<double> signal_by_ring(std::span<const Reading> readings,
                                   std::span<const double> before, const RingScale& scale);

}  // namespace assay::ssb
