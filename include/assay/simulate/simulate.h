#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "assay/core/execution.h"
#include "assay/core/frames.h"

namespace assay::simulate {

// Pairs are (row, column).
struct Options {
  // srtio3, mos2, graphene, silicon, glass, holey (glass with holes), particles (in ice), gold (one
  // particle in vacuum) or vacuum
  std::string specimen = "srtio3";
  std::optional<double> thickness_nm;  // default: one cell of a crystal, 1 nm of glass, 3 nm of ice
  std::optional<double> diameter_nm;   // of the holes or the particles; default: 2
  std::optional<double> coverage;      // the share of the area that they take; default: 0.25
  double absorption = 0;               // the log amplitude that is lost with each radian of phase
  double specimen_rotation_deg = 17;   // about the beam, so that no axis follows the scan
  std::array<double, 2> tilt_mrad{};   // a layer at depth z is displaced by z times this

  double voltage_kV = 200;
  double semiangle_mrad = 25;
  std::map<std::string, double> aberrations;  // "C10_nm", "phi12_deg", ...; at mid-depth
  double electrons = 4000;                    // a pattern; 0 gives float32 fractions with no noise

  Shape scan_shape{128, 128};
  double scan_step_A = 0.25;
  double rotation_deg = 0;  // detector to scan
  bool transposed = false;

  Shape detector_shape{64, 64};
  std::optional<double> disk_radius_px;            // default: 5/16 of the shorter side
  std::optional<std::array<double, 2>> center_px;  // default: the middle of the detector
  std::array<double, 2>
      descan_px{};  // the disk's drift down the scan's rows, and along its columns

  std::uint64_t seed = 1;

  // The instrument's faults. By default it has none.
  double source_size_A = 0;     // the full width at half maximum of a Gaussian, on the specimen
  double focal_spread_nm = 0;   // the rms of a Gaussian
  double detector_blur_px = 0;  // likewise
  double ellipticity = 0;       // the disk's long axis over its short one, less 1
  double ellipse_azimuth_deg =
      0;  // of the long axis, from the detector's row axis to its column axis
  std::array<double, 2> drift_A{};  // the specimen's, from the first frame to the last
  double line_jitter_A = 0;         // the rms displacement of a scan row, along each axis
  Index dark_offset = 0;            // counts that are added to every value
  std::optional<Index> clip;        // the largest value that the detector gives
};

// A multislice scan whose frames are computed as they are read. A frame depends only on the
// options and its index.
class Simulation : public Frames {
 public:
  explicit Simulation(const Options& given, const Execution& execution = {});
  ~Simulation() override;

  // The options with their defaults filled in, under the names that `assay ssb` reports.
  [[nodiscard]] std::string truth_json() const;

  // Every atom in XYZ format: angstroms along the scan's rows and columns from the first position,
  // then depth from the middle.
  [[nodiscard]] std::string atoms_xyz() const;

 private:
  void read_frames(Index first, Index count, std::byte* out) const override;

  struct State;
  std::unique_ptr<const State> state_;
};

}  // namespace assay::simulate
