#pragma once

#include <complex>
#include <string>
#include <vector>

#include "assay/core/array.h"
#include "assay/ptycho/ptycho.h"
#include "assay/ssb/ssb.h"

// The optics, the probe and the positions, as other programs take them.
namespace assay::jobs {

enum class Tool { ptyrad, phaser, py4dstem, quantem, abtem };

Tool parse_tool(std::string_view name);
std::string_view name_of(Tool tool);

// What is known of a scan and the beam that made it.
struct Experiment {
  stem::Optics optics;
  stem::Calibration calibration;
  Shape detector;  // as it is stored, before any binning
  Index bin = 1;
  double counts = 1;  // in a pattern
  const ptycho::Result* stack =
      nullptr;  // its probe and positions are used, and it must outlive this

  static Experiment of(const ssb::Result& result);
  static Experiment of(const ptycho::Result& result);
};

struct Handover {
  std::string settings;  // a JSON object
  Array probe;      // complex, with the mode first, on the grid that the tool has for this detector
  Array positions;  // a row for each frame
  std::array<double, 2> pixel_size_A{};  // of the probe
};

// docs/export.md has each tool's names, units, signs and axes.
Handover hand_over(const Experiment& experiment, Tool tool);

}  // namespace assay::jobs
