#pragma once

#include <optional>

#include "ssb/fit/prepared_scan.h"

// How far a fit can be believed.
namespace assay::ssb {

inline constexpr double kSignalThreshold = 5;
inline constexpr double kLeastExplained = 0.75;

// Scores a model on samples that it was not fitted to, against the same model turned 90 degrees.
// A shot-noise formula would not do: removing descan, or a detector's blur, correlates pixels.
double signal_score(const PreparedScan& prepared, const Samples& held_out, const Model& model);

// Each free factor of a sample gains the noise's power.
double count_factors(const Agreement& agreement, std::size_t sample);

// Whether a sample's power is well above that of noise alone.
bool stands_clear(const Sample& sample, double noise_floor);

// Whether Bragg peaks hold much of the agreement that is not noise.
bool is_crystalline(const Samples& samples, const Agreement& agreement, const Noise& noise);

// An agreement as a share of the samples' whole power.
double share_of_power(const Samples& samples, double agreement);

// The share of the strongest samples' power above the noise that `agreement` accounts for, if they
// stand clear enough of it to tell.
std::optional<double> explained_share(const Samples& samples, const Agreement& agreement,
                                      double noise_floor);

// The power of a sample that is neither modelled nor noise.
double remainder_of(const Sample& sample, double agreement, const Noise& noise);

// For each sample, the power left over from `fitted` that neighbouring pixels share.
std::vector<double> smooth_remainders(const Samples& samples, const Eigen::MatrixXcd& fitted);

// The gain in agreement, in units of the noise, that fitting more numbers passes by chance as
// seldom as a normal value passes `sigmas`.
double gain_by_chance(Index numbers, double sigmas);

}  // namespace assay::ssb
