#pragma once

#include "ptycho/course.h"

// How far a result can be trusted.
namespace assay::ptycho {

// Fills the misfit, what is unexplained and the pair of patterns, and warns of what is wrong.
void check_fit(const Workshop& shop, const Course& course, Result& result);

struct Rings {
  std::map<std::string, std::vector<double>> table;
  std::optional<double> resolution_A;  // of the finest ring that passes
};

// The Fourier ring correlation of two independent images, against the half-bit threshold.
Rings correlate_rings(const Image<float>& a, const Image<float>& b, double pixel_A);

}  // namespace assay::ptycho
