#pragma once

#include <map>
#include <span>
#include <string>

#include "msrm/algebra.h"

namespace assay::msrm {

// A few signals on a regular clock.
struct Course {
  double start = 0;
  double step = 0;
  MatrixXd values = {};  // time by signal
  Index cohort = 0;      // courses of one modality and cohort have the same signals

  [[nodiscard]] double end() const { return start + step * static_cast<double>(values.rows() - 1); }
  [[nodiscard]] std::vector<double> times() const;
};

// What the participants of a modality have in common, by run.
using Courses = std::map<std::string, Course>;
// By modality.
using Signals = std::map<std::string, Courses>;

// Linear, and constant beyond the ends. Both sets of times must increase.
MatrixXd resample_linearly(std::span<const double> times, const MatrixXd& values,
                           std::span<const double> wanted);

// The median gap, or 0 for a single time.
double typical_step(std::span<const double> times);

}  // namespace assay::msrm
