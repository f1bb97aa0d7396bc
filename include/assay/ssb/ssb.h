#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "assay/core/error.h"
#include "assay/core/execution.h"
#include "assay/core/frames.h"
#include "assay/core/record.h"
#include "assay/core/version.h"
#include "assay/ssb/optics.h"
#include "assay/stem/scan.h"

// Single-sideband ptychography. Every pair is (row, column).
namespace assay::ssb {

using stem::Calibration;
using stem::NoDiskError;
using stem::Settings;

inline constexpr Index kMaxAutomaticImageSide = 4096;
inline constexpr Index kMaxImageSide = 16384;
inline constexpr int kMaxTrials = 10000;

enum class Search {
  standard,  // rotation, handedness and aberrations through fifth order
  primary,   // rotation, handedness, C10 and C12
  none,      // only what is given; the rest is zero
  broad      // standard, and then a global search around its result
};

Search parse_search(std::string_view name);
std::string_view name_of(Search search);

// A value given here is held fixed.
struct SearchOptions {
  Search search = Search::standard;
  std::optional<double> rotation_deg = {};
  std::optional<bool> transposed = {};
  std::map<std::string, double> aberrations = {};  // by the names in Aberrations::kNames
  std::optional<std::array<double, 2>> defocus_range_nm = {};  // where to look for -C10
  bool other_branch = false;  // take the rotation 180 degrees from the one that the data suggest
  // Whether the specimen's tilt and depth are tried. By default they are where a thin model falls
  // short.
  std::optional<bool> tilt = {};
  int trials = 400;  // of the broad search
  std::uint64_t seed = 17;
  std::optional<double> focal_spread_nm = {};
  std::optional<double> detector_blur_px = {};
};

enum class Method { phase_of_mean, mean_phase, phase, complex, obf, matched, parallax, icom, wdd };

Method parse_method(std::string_view name);
std::string_view name_of(Method method);
// What its image shows, with the unit.
std::string_view quantity_of(Method method);

struct ImageOptions {
  Method method = Method::phase;
  // Of phase, complex, matched or wdd. By default the first two follow the measured signal and
  // noise.
  std::optional<double> damping = {};
  std::optional<double> lowpass_inv_A = {};
  std::optional<double> highpass_inv_A = {};
};

struct Fit : Optics {
  int trusted_order = 0;           // 0 means that no signal was found
  bool rotation_resolved = false;  // whether the data ruled out every rival
  // The standard error of each value that was fitted, from noise, the model and the calibration.
  std::map<std::string, double> errors;
  // How large each term could be that the data do not need, and that is reported as zero.
  std::map<std::string, double> upper_bounds;
  double agreement = 0;             // the share of the chosen frequencies' power that is modelled
  double signal_z = 0;              // the held-out score; 5 or more is a signal
  std::optional<double> explained;  // the share of the power above the noise that is modelled
  std::map<std::string, std::vector<double>>
      rivals;  // other optics that fit about as well, by column
  std::map<std::string, std::vector<double>> trials;  // of a broad search, by column
  SearchOptions options;
  std::map<std::string, double> seconds;
  std::vector<std::string> warnings;
};

// The Fourier ring correlation of images from two halves of the detector's pixels.
struct RingCorrelation {
  std::vector<double> frequency_inv_A;
  std::vector<double> correlation;
  std::optional<double> resolution_A;  // of the finest ring that passes
};

// G at the strongest frequencies. Each is on a square of the detector around the disk, and the
// squares lie one below another.
struct Sidebands {
  std::vector<double> row_inv_A;
  std::vector<double> column_inv_A;
  Image<float> real;
  Image<float> imag;
};

struct Result {
  Image<float> phase;      // radians; pixel (f * i, f * j) is scan position (i, j)
  Image<float> amplitude;  // of the methods complex and wdd; otherwise empty
  Image<float> bright_field;
  Image<float> dark_field;
  Image<float> mean_pattern;
  int upsampling_factor = 1;
  double pixel_size_A = 0;  // from one column to the next
  RingCorrelation rings;
  // The frequencies at which the image has at least nine tenths of the true phase.
  std::optional<std::array<double, 2>> quantitative_band_inv_A;
  std::optional<double> loss;  // of mean_phase: the variance over pixels of their images, in rad²
  Sidebands sidebands;
  Fit fit;
  Calibration calibration;

  FramesInfo source;
  Settings settings;
  ImageOptions image_options;

  std::string backend;
  int threads = 0;
  // Extra reads of the scan, taken when a sample of it misjudged the disk; and on CUDA, a method
  // that needs the CPU.
  int fallbacks = 0;
  int rereads = 0;  // further reads of the scan, taken to stay within the memory limit
  std::map<std::string, double> seconds;
  std::vector<std::string> warnings;
  std::string assay_version{version()};
  std::string job;  // a fingerprint of the files and options, if a job made it

  // One JSON object with everything but the images.
  [[nodiscard]] std::string json() const;
  [[nodiscard]] PhaseRecord record() const;
  static Result from_record(PhaseRecord record);
};

enum class Refit { none, defocus, full };

Refit parse_refit(std::string_view name);
std::string_view name_of(Refit refit);

// Fills what is not given from an earlier result. A step that `source` records is never overruled,
// and its voltage or semiangle only where the same one was corrected before. The disk is measured
// again.
Settings reuse_calibration(const Result& earlier, const FramesInfo& source, Settings given);

// Holds the earlier rotation, aberrations and focal spread, but for those given or to be
// fitted again. What belongs to the specimen or the scan is not carried over.
SearchOptions reuse_optics(const Fit& earlier, Refit refit, SearchOptions given = {});

// Whether the values that `fit` was given leave room for the rotation 180 degrees from its own.
bool allows_other_branch(const Fit& fit);

// Throws InputError for whatever would stop the job and can be known without reading a frame.
// An `upsampling_factor` left empty means the smallest that holds every transferred frequency.
void validate(const FramesInfo& source, const Settings& settings, const SearchOptions& options = {},
              std::optional<int> upsampling_factor = {}, const ImageOptions& image = {});

// A scan that has been read and cleaned. Calls from several threads take turns.
class SSB {
 public:
  // Reads the frames, which are not needed afterwards. It refuses a scan whose disk's pixels do
  // not all fit in memory.
  SSB(const Frames& frames, const Settings& settings);
  // Keeps them, and reads them again whenever memory cannot hold all of the disk's pixels.
  SSB(const std::shared_ptr<const Frames>& frames, const Settings& settings);
  SSB(SSB&&) noexcept;
  SSB& operator=(SSB&&) noexcept;
  ~SSB();

  [[nodiscard]] const Calibration& calibration() const;
  [[nodiscard]] const std::vector<std::string>& warnings() const;  // from reading and cleaning
  [[nodiscard]] Image<float> mean_pattern() const;
  // For another engine. It is null unless the frames were kept.
  [[nodiscard]] std::shared_ptr<const stem::KnownScan> scan() const;
  // Keeps this much of its memory limit free for that engine, until its own next call.
  void leave_room(Index bytes) const;

  [[nodiscard]] Fit find_aberrations(const SearchOptions& options = {}) const;
  // The fit that goes with the rotation and handedness of `known`, which other evidence has
  // settled.
  [[nodiscard]] Fit settle_rotation(const Fit& open, const Optics& known) const;

  // How well these optics fit the data.
  [[nodiscard]] Fit score(const Optics& optics) const;

  [[nodiscard]] Result reconstruct(const Fit& fit, std::optional<int> upsampling_factor = {},
                                   const ImageOptions& image = {}) const;
  // The optics are scored against the data.
  [[nodiscard]] Result reconstruct(const Optics& optics, std::optional<int> upsampling_factor = {},
                                   const ImageOptions& image = {}) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace assay::ssb
