#pragma once

#include "assay/core/frames.h"
#include "assay/stem/optics.h"
#include "assay/stem/scan.h"

// What is known of a scan before a frame is read.
namespace assay::stem {

// The data measure the product of the scan step and the semiangle, so one of them may be left out.
enum class LeftOut { nothing, step, semiangle };
LeftOut left_out(const FramesInfo& source, const Settings& settings);

// The part of the calibration that is given, by the settings or else by the source.
// A semiangle that has to come from the detector step is only a guess until the disk is measured.
// So is a value that was left out.
Calibration given_calibration(const FramesInfo& source, const Settings& settings);

// In mrad.
std::optional<double> recorded_detector_step(const FramesInfo& source, double voltage_kV);

void check_optics(const Optics& optics, const Calibration& calibration);

}  // namespace assay::stem
