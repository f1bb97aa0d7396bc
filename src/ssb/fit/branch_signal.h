#pragma once

#include <complex>
#include <vector>

#include "ssb/fit/prepared_scan.h"

namespace assay::ssb {

// `pixels` must outlive the kernels.
std::unique_ptr<OverlapKernels> overlaps_on(const PreparedScan& prepared, const Model& model,
                                            const Pixels& pixels);

// The corrected sum of a share of the pixels, and how much of it is signal at each frequency.
class PhaseSignal {
 public:
  // Means over the frequencies of one radius.
  struct Ring {
    double radius = 0;
    double count = 0;
    double signal = 0;    // the sum's power less that of its noise; it may be negative by chance
    double noise = 0;     // from the difference of two halves of the pixels
    double transfer = 0;  // the sum is i times this times the phase

    // The Wiener filter, for one frequency whose sum has the given power.
    [[nodiscard]] double credence(double power = 0) const;
  };

  PhaseSignal(const PreparedScan& prepared, const Model& model, std::vector<Index> pixels);

  [[nodiscard]] const std::vector<Index>& pixels() const { return pixels_; }
  [[nodiscard]] Index factor() const { return factor_; }
  [[nodiscard]] const Image<std::complex<double>>& sum() const { return sum_; }
  [[nodiscard]] const std::vector<Ring>& rings() const { return rings_; }

  // Of an index of the sum.
  [[nodiscard]] Vector2 frequency(Index row, Index column) const;
  [[nodiscard]] std::size_t ring_of(Index row, Index column) const;

  // OverlapKernels::products over these pixels, with absorption, and scaled as the sums are.
  [[nodiscard]] Eigen::MatrixXcd products(std::span<const Vector2> frequencies) const;

 private:
  void measure_transfer();

  const Geometry& geometry_;
  std::vector<Index> pixels_;
  Pixels positions_;
  Index factor_;
  std::unique_ptr<OverlapKernels> kernels_;
  double scale_;
  Image<std::complex<double>> sum_;
  std::vector<Ring> rings_;
};

}  // namespace assay::ssb
