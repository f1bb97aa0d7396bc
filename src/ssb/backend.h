#pragma once

#include <Eigen/Core>

#include <complex>
#include <memory>
#include <span>
#include <vector>

#include "core/context.h"
#include "ssb/geometry.h"
#include "ssb/samples.h"

// The kernels that each backend provides. G(k, q) is the DFT over the scan of disk pixel k's image,
// scaled so that its mean over k at q = 0 is one. No kernel's value at q = 0 is used.
namespace assay::ssb {

// Gamma is divided by no less than this: where the sidebands cancel, its phase is rounding noise.
inline constexpr double kSmallestOverlap = 1e-3;

// A sample whose D is below this has no agreement.
inline constexpr double kSmallestNorm = 1e-6;

// The ridge on the factors of T1 and T2, for each pixel.
inline constexpr double kFactorRidge = 1e-5;

// One sample is i `phase` (T1 - T2) + `log_amplitude` (T1 + T2).
struct Factors {
  std::complex<double> phase;
  std::complex<double> log_amplitude;
  double amplitude_norm = 0;  // the power of the part of T1 + T2 that no phase could mimic
};

// S is the power of G that a model accounts for, with free factors for each sample.
struct Agreement {
  double total = 0;
  std::vector<double> by_sample;
  Gradient gradient = Gradient::Zero();
  std::vector<Factors> factors = {};  // from InstrumentKernels
};

// One sample's agreement as first-order aberrations are added to a model. Those enter only through
// M q, where chi(u) = u'M u. Cell (v, t) has M q = pitch (t q + v q'), and q' is q turned by 90
// degrees. The table's row is v + across, and its column t + along.
struct TableGrid {
  double pitch;
  Index along;
  Index across;

  [[nodiscard]] Shape shape() const { return {2 * across + 1, 2 * along + 1}; }
};

// The agreement of a fixed set of samples. Any thread may call it.
class AgreementKernel {
 public:
  virtual ~AgreementKernel() = default;

  [[nodiscard]] virtual Agreement agreement(const Model& model) const = 0;
  [[nodiscard]] virtual std::vector<Agreement> agreements(std::span<const Model> models) const;
};

// The search's kernels, which take the instrument as ideal and the scan as calibrated. S is the sum
// over q of |N|^2 / D, with N = sum over k of G conj(Gamma) and D = that of |Gamma|^2.
class SampleKernels : public AgreementKernel {
 public:
  // The tables of `count` samples from `first` on. They only propose starting points, so they leave
  // out the envelope, and a backend may lose up to a fifth of a peak's height along each axis at
  // the grid's ends.
  [[nodiscard]] virtual std::vector<Image<float>> tables(Index first, Index count,
                                                         const Model& base,
                                                         const TableGrid& grid) const = 0;
};

// Whether each sample has a second factor, for the specimen's log amplitude.
enum class Absorption { ignored, fitted };

// The kernels of the whole model. Its sidebands are blurred on the detector, and given the samples'
// weights. Their nuisances are then projected out.
class InstrumentKernels : public AgreementKernel {
 public:
  // What the model makes of each sample, as a column.
  [[nodiscard]] virtual Eigen::MatrixXcd fitted(const Model& model) const = 0;
};

// What multiplies G in a sum over pixels. Gamma is T1 - T2, the difference of the two sidebands.
enum class Weight {
  unit_overlap,  // conj(Gamma) / max(|Gamma|, kSmallestOverlap)
  overlap,       // conj(Gamma)
  absorption,    // conj(T1 + T2)
  parallax,      // exp(-i q . grad chi(k))
  moment         // k . q
};

// The mean over pixels of arg O, and of its square. O is the image of one pixel's corrected G.
struct PhaseMoments {
  Image<double> mean;
  Image<double> mean_square;
};

// H has a row for each pixel. Its columns are Gamma at some frequencies and then, with absorption,
// T1 + T2 at each. R is what the detector records for those columns: it is blurred, and without
// absorption it has the model's amplitude contrast.
struct Transfer {
  Eigen::MatrixXcd products;   // H'H
  Eigen::MatrixXcd responses;  // H'R
};

// The kernels that take one frequency at a time, for one model. Any thread may call them.
class OverlapKernels {
 public:
  virtual ~OverlapKernels() = default;

  // It reuses the memory of `result`.
  virtual void find_transfer(std::span<const Vector2> frequencies, Absorption absorption,
                             Transfer& result) const = 0;
  [[nodiscard]] Transfer transfer(std::span<const Vector2> frequencies,
                                  Absorption absorption) const {
    Transfer result;
    find_transfer(frequencies, absorption, result);
    return result;
  }

  // For T1 and for T2: with X its DFT over the detector and Y that of `values`, the sum of
  // conj(X) Y / (|X|^2 + epsilon).
  [[nodiscard]] virtual Eigen::Vector2cd deconvolve(std::span<const std::complex<double>> values,
                                                    const Vector2& q, double epsilon) const = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // For each bin, the power of G over `pixels` that is left when the orthonormal columns of
  // `nuisances` are projected out.
  [[nodiscard]] virtual Image<double> residual_power(std::span<const Index> pixels,
                                                     const Eigen::MatrixXd& nuisances) const = 0;

  // G with a row for each pixel and a column for each bin.
  [[nodiscard]] virtual Eigen::MatrixXcd gather(std::span<const Bin> bins) const = 0;

  // If not, each call to `gather` has a large fixed cost.
  [[nodiscard]] virtual bool gathers_in_place() const { return false; }

  [[nodiscard]] virtual std::unique_ptr<SampleKernels> prepare(const Samples& samples) const = 0;

  [[nodiscard]] virtual std::unique_ptr<InstrumentKernels> prepare_instrument(
      const Samples& samples, Absorption absorption) const = 0;

  [[nodiscard]] virtual std::unique_ptr<OverlapKernels> overlaps(const Model& model) const = 0;

  // The mean over `pixels` of G times `weight`, on a grid `factor` times the scan's and in DFT
  // order. The origin, its aliases and frequencies outside the passband are zero. The weights are
  // not blurred, and the model must have no `rim`.
  [[nodiscard]] virtual Image<std::complex<double>> corrected_sum(const Model& model, Index factor,
                                                                  std::span<const Index> pixels,
                                                                  Weight weight) const = 0;

  [[nodiscard]] virtual PhaseMoments phase_moments(const Model& model, Index factor) const = 0;
};

// The arguments must outlive the backend.
namespace reference {
std::unique_ptr<Backend> make_backend(Context& context, const CleanScan& scan,
                                      const Geometry& geometry);
}
namespace cpu {
std::unique_ptr<Backend> make_backend(Context& context, const CleanScan& scan,
                                      const Geometry& geometry);
}
namespace cuda {
std::unique_ptr<Backend> make_backend(Context& context, const CleanScan& scan,
                                      const Geometry& geometry);
}

// `auto` is the CPU, until the CUDA kernels have passed their gates on a GPU.
std::unique_ptr<Backend> make_backend(Device device, Context& context, const CleanScan& scan,
                                      const Geometry& geometry);

}  // namespace assay::ssb
