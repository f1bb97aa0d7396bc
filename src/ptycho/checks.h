#pragma once

#include "ptycho/course.h"

// How far a result can be trusted.
namespace assay::ptycho {

// The share of the held-out patterns' variation, beyond noise, that the model surely misses; 1 if
// it predicts nothing.
//
// Noise is independent from frame to frame, and an error of the model is not. So what the residuals
// of neighbouring frames share is the model's, whatever the detector's gain and blur. Where the
// probes of neighbours hardly overlap, neighbouring pixels must serve.
double find_unexplained(Fitter& fitter, const Track& track);

// Matter delays the wave, so atoms should be peaks.
bool has_negative_atoms(const Image<float>& phase);

// Fills the misfit, what is unexplained and the pair of patterns, and warns of what is wrong.
void check_fit(const Workshop& shop, const Course& course, Result& result);

struct Rings {
  std::map<std::string, std::vector<double>> table;
  std::optional<double> resolution_A;  // of the finest ring that passes
};

// The Fourier ring correlation of two independent images, against the half-bit threshold.
Rings correlate_rings(const Image<float>& a, const Image<float>& b, double pixel_A);

}  // namespace assay::ptycho
