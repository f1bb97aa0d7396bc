#pragma once

#include "assay/ssb/ssb.h"

namespace assay::ssb {

// The part of the calibration that is given, by the settings or else by the source.
// A semiangle that has to come from the detector step is only a guess until the disk is measured.
Calibration given_calibration(const FramesInfo& source, const Settings& settings);

void check_optics(const Optics& optics, const Calibration& calibration);
void check_image(const ImageOptions& options);
void check_search(const SearchOptions& options, const Calibration& calibration);

// In mrad.
std::optional<double> recorded_detector_step(const FramesInfo& source, double voltage_kV);

}  // namespace assay::ssb
