#pragma once

#include <optional>
#include <span>

#include "ssb/fit/frequencies.h"

// A lattice seldom repeats a whole number of times across the scan. Each Bragg peak then leaks into
// the bins around it, which all hold Gamma at the peak's frequency and not at their own.
namespace assay::ssb {

struct Peak {
  Frequency frequency;
  double excess;
  Vector2 offset;  // roughly how far it is from its bin, without sign
};

std::optional<Peak> find_peak(const PowerMap& map, const Frequency& frequency);

// Whether `peaks` account for much of a frequency's power.
bool is_leakage(const PowerMap& map, const Frequency& frequency, std::span<const Peak> peaks);

struct ResolvedPeak {
  Vector2 offset;  // from the middle bin, in bins
  Eigen::VectorXcd values;
};

// Joins the 3 x 3 bins around a peak, given as columns in row-major order, into one sample with the
// noise of one bin.
ResolvedPeak resolve_peak(const Eigen::MatrixXcd& bins, Shape scan, double noise_floor);

// Locates a crystal's peaks again by what `model` makes of them, which shuts out most of the noise.
// It also finds those that were too weak to be seen.
void relocate_peaks(const Backend& backend, const Geometry& geometry, const Model& model,
                    double noise, Samples& samples);

// One half of the field along an axis, from a sample that has the bins around it. The halves fade
// into each other.
struct FieldHalf {
  Eigen::VectorXcd values;
  double middle;  // from that of the scan, in steps
};
FieldHalf take_half(const Sample& sample, Shape scan, int axis, double side);

}  // namespace assay::ssb
