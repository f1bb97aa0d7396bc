#pragma once

#include <array>
#include <cmath>
#include <complex>
#include <memory>
#include <span>
#include <vector>

#include "assay/core/execution.h"
#include "assay/core/image.h"
#include "core/context.h"
#include "core/function_ref.h"

// The multislice model of a pattern, its loss and that loss's gradient. Everything here is in the
// detector's axes and in pixels. With F the unitary transform of the window, a mode P gives
//
//   wave = F^-1 [P exp(-2 pi i f.x / side)], with x the probe's place in the window;
//   wave = F^-1 [H F (O wave)], for each slice O but the last;
//   intensity = |F (O wave exp(2 pi i descan.(pixel - side / 2) / side))|^2, for the last.
//
// The modes' intensities are added, then binned and blurred onto the detector, and the background
// is added to that. Where the sum is negative it counts as zero, but for its gradient.
namespace assay::ptycho {

using Complex = std::complex<double>;
using Pair = std::array<double, 2>;

inline constexpr std::array<Index, 15> kWindowSides{32,  48,  64,  80,  96,  128, 160, 192,
                                                    256, 320, 384, 512, 640, 768, 1024};

// The rows of a specimen, and of a pattern in memory, are a multiple of this long.
inline constexpr Index kRowUnit = 16;

struct Window {
  Index side = 0;          // one of kWindowSides
  Index oversampling = 1;  // frequencies to a detector pixel, along each axis
  Shape detector;
  std::array<Index, 2> corner{};  // the first frequency of the detector's first pixel

  // The first row or column of the window that is cut around a place on the specimen.
  [[nodiscard]] Index start(double place) const { return std::lround(place) - side / 2; }
};

// Slice s transmits exp(shares[s] (log_amplitude + i phase) + i layers[s]).
struct Specimen {
  Image<float> phase;
  Image<float> log_amplitude;
  std::vector<double> shares;
  std::vector<Image<float>> layers;  // without these, the shares must be equal

  [[nodiscard]] Index slices() const { return std::ssize(shares); }
};

// A pixel with the model I and the counts y adds weight (m - n - n log(m / n)) to the loss, where
// m = I + floor and n = y + floor. That is Poisson's, and its gradient has no bias at any floor.
struct Likelihood {
  Image<float> weight;
  Image<float> floor;

  static constexpr float kLeastShare = 1e-3F;  // n is at least this much of the floor
};

struct Scene {
  Window window;
  std::vector<Image<Complex>> probes;  // the modes' spectra, at the first slice
  Image<Complex> propagator;
  std::vector<double> blur;  // an odd number of taps, for each of the detector's axes
  Image<float> background;
  const Specimen& specimen;
  const Likelihood& likelihood;
};

struct Visit {
  Index frame;
  Pair place;   // of the probe on the specimen
  Pair descan;  // in frequencies
};

// Writes a frame's counts, in rows that are `stride` apart. Many threads may call it at once.
using ReadCounts = FunctionRef<void(Index frame, float* out, Index stride)>;

struct Wanted {
  bool gradient = false;
  bool by_propagator = false;
  bool patterns = false;
};

// What is not wanted is left as it was.
struct Evaluation {
  std::vector<double> losses;          // of each visit
  std::vector<Image<float>> patterns;  // likewise, as modelled

  std::vector<Pair> by_place;  // of each visit; the rest are sums over them
  Specimen by_specimen;
  Image<float> light;                    // the intensity that leaves each slice, by its share
  std::vector<Image<Complex>> by_probe;  // by the real part, plus i times by the imaginary
  Image<double> by_propagator;           // by its phase
  std::vector<double> by_blur;
  Image<float> by_background;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // Visits that follow each other should lie near each other. `poll` may throw to cancel.
  virtual void evaluate(const Scene& scene, std::span<const Visit> visits, ReadCounts read,
                        Wanted wanted, Evaluation& out, FunctionRef<void()> poll) = 0;
};

std::unique_ptr<Backend> make_backend(Device device, Context& context);

// Gives the wanted parts their shapes. All are zero but the specimen's and the light.
void prepare(const Scene& scene, Index visits, Wanted wanted, Evaluation& out);

namespace reference {
std::unique_ptr<Backend> make_backend();
}

namespace cpu {
std::unique_ptr<Backend> make_backend(Context& context);

// The most that one takes, beside its arguments.
Index working_bytes(const Window& window, Shape specimen, Index slices, Index modes, int threads);
}  // namespace cpu

}  // namespace assay::ptycho
