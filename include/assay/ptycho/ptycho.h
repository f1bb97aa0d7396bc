#pragma once

#include <complex>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "assay/core/frames.h"
#include "assay/core/record.h"
#include "assay/core/version.h"
#include "assay/stem/optics.h"
#include "assay/stem/scan.h"

// Multislice ptychography. Every pair is (row, column). It starts from another engine's fit, which
// assay/jobs/joint.h supplies.
namespace assay::ptycho {

inline constexpr int kMaxSlices = 200;
inline constexpr int kMaxModes = 16;
inline constexpr int kMaxPasses = 10000;

// What is left empty is chosen on patterns that are held out.
struct Options {
  std::optional<int> slices = {};
  std::optional<double> thickness_nm = {};  // where its fit starts, unless it is held
  std::optional<int> modes = {};
  std::vector<std::string> hold = {};   // of "probe", "positions", "tilt", "thickness" and "blur"
  std::optional<bool> free_probe = {};  // beyond its aberrations
  std::optional<bool> background = {};
  std::optional<int> window_px = {};
  std::optional<int> oversampling = {};
  std::optional<double> step = {};
  std::optional<double> roughness_penalty = {};
  std::optional<double> amplitude_penalty = {};
  std::optional<double> depth_penalty = {};

  // These three may change when a run is resumed.
  std::optional<int> passes = {};  // over the whole scan
  std::optional<double> time_limit_s = {};
  bool resolution = false;  // whether to measure it, from two halves of the scan
};

// Throws InputError for options that no scan could be reconstructed with.
void validate(const Options& options, const Execution& execution);

// The optics to start from, of which the first is the likeliest.
struct Start {
  std::vector<stem::Optics> rivals;
  bool resolved = false;  // whether the first wins if the patterns do not decide
  bool thin = false;      // whether the specimen is known to be no thicker than their depth
};

struct Verdict {
  stem::Optics optics;    // of the rival that predicts the patterns best, as fitted to them
  bool resolved = false;  // whether every other rotation and handedness does clearly worse
};

// The aberrations hold at the specimen's mid-depth. Images cover the scanned field in its own axes,
// with square pixels, and pixel (0, 0) is the first scan position.
struct Result {
  Image<float> phase;  // the sum over the slices, in radians
  std::vector<Image<float>> slices;
  Image<float> amplitude;                         // the product over the slices
  std::vector<Image<std::complex<float>>> probe;  // each mode, as it meets the first slice
  Image<float> positions;                         // a row of two for each frame, in angstroms
  std::vector<Index> held_out;                    // frames
  std::vector<double> misfits;                    // after each pass, on the patch or the whole
  Image<float> measured_pattern;                  // one that was held out
  Image<float> modelled_pattern;
  Index shown_frame = 0;  // which those two are of
  Image<float> mean_pattern;

  stem::Optics optics;
  bool rotation_resolved = false;
  double pixel_size_A = 0;
  double thickness_nm = 0;  // of the specimen, without empty slices
  double slice_thickness_nm = 0;
  double first_slice_nm = 0;  // its depth below the specimen's middle
  std::optional<double> resolution_A;
  std::map<std::string, std::vector<double>> ring_correlation;  // by column

  double misfit = 0;       // of the held-out patterns; counting noise alone gives 1
  double unexplained = 0;  // the share of their variation, beyond noise, that the model misses
  int passes = 0;
  bool converged = false;
  bool finished = false;  // false if it was stopped before it had done what was asked

  std::map<std::string, double> chosen;  // the settings at the end, by the names of the options
  std::map<std::string, double> trials;  // how much each thing that was tried helped
  std::map<std::string, std::vector<double>> rivals;  // by column

  stem::Calibration calibration;
  FramesInfo source;
  stem::Settings settings;
  Options options;
  std::string backend;
  int threads = 0;
  std::map<std::string, double> seconds;
  std::vector<std::string> warnings;
  std::string assay_version{version()};
  std::string job;                  // a fingerprint of the files and options, if a job made it
  std::vector<std::uint8_t> state;  // all that it takes to resume

  // One JSON object with everything but the arrays.
  [[nodiscard]] std::string json() const;
  [[nodiscard]] PhaseRecord record() const;
  static Result from_record(PhaseRecord record);
};

// A run, which can be stopped and continued to the same bits.
class Reconstruction {
 public:
  // Reconstructs only a small patch from each rival, until one has won or none can.
  static Verdict compare(const std::shared_ptr<const stem::KnownScan>& scan, const Start& start);

  Reconstruction(const std::shared_ptr<const stem::KnownScan>& scan, const Start& start,
                 const Options& options);
  // Throws InputError unless `earlier` is of this scan and these options.
  Reconstruction(const std::shared_ptr<const stem::KnownScan>& scan, const Result& earlier,
                 const Options& options);
  Reconstruction(Reconstruction&&) noexcept;
  Reconstruction& operator=(Reconstruction&&) noexcept;
  ~Reconstruction();

  // Until it has finished, or the time limit has passed. If the progress callback throws, so does
  // this, and what was done until then is kept.
  void run();

  [[nodiscard]] Result result();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace assay::ptycho
