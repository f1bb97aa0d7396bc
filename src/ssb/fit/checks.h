#pragma once

#include <optional>

#include "ssb/backend.h"

// How far a fit can be believed.
namespace assay::ssb {

inline constexpr double kSignalThreshold = 5;
inline constexpr double kLeastExplained = 0.75;

// Scores a model on samples that it was not fitted to, against the same model turned 90 degrees.
// A shot-noise formula would not do: removing descan, or a detector's blur, correlates pixels.
double signal_score(const Backend& backend, const Samples& held_out, const Model& model);

// Whether a sample's power is well above that of noise alone.
bool stands_clear(const Sample& sample, double noise_floor);

// An agreement as a share of the samples' whole power.
double share_of_power(const Samples& samples, double agreement);

// The share of the strongest samples' power above the noise that `agreement` accounts for, if any
// of them stands clear of it.
std::optional<double> explained_share(const Samples& samples, const Agreement& agreement,
                                      double noise_floor);

// Whether a gain in agreement from `parameters` more numbers is more than noise would give.
bool gain_is_significant(double gain, Index parameters, double noise_floor);

}  // namespace assay::ssb
