#pragma once

#include "ssb/cuda/optics.h"

// The kernels on the spectrum. A thread takes one frequency through the pixels, so that
// neighbouring threads read neighbouring values of G, and every sum has a fixed order.
namespace assay::ssb::cuda {

// The half spectra of a run of a list of pixels.
struct Spectra {
  const Complex* values;
  const Index* places;  // of each pixel of the run among those; null if they are in its order
  Index first;          // of the run, in the list
  Index count;
  Index group;  // sums are taken in float32 over this many pixels, and then in float64
  Shape scan;

  [[nodiscard]] ASSAY_ANYWHERE Index bins() const { return scan.rows * (scan.columns / 2 + 1); }
  [[nodiscard]] ASSAY_ANYWHERE Complex at(Index i, Index bin) const {
    return values[(places != nullptr ? places[i] : i) * bins() + bin];
  }
};

// For each bin. Its sums are the power, and then a projection's two parts for each nuisance.
struct AddPower {
  static constexpr int kNuisances = 3;
  static constexpr int kSums = 1 + 2 * kNuisances;

  Spectra spectra;
  const float* weights;  // kNuisances for each pixel of the list
  double* sums;

  ASSAY_ANYWHERE void operator()(Index bin) const {
    for (Index start = 0; start < spectra.count; start += spectra.group) {
      gpu::Sums<kSums> sum{};
      for (Index i = start; i < gpu::smaller(start + spectra.group, spectra.count); ++i) {
        const Complex value = spectra.at(i, bin);
        sum[0] += norm(value);
        ASSAY_UNROLL for (int n = 0; n < kNuisances; ++n) {
          sum[1 + 2 * n] += weights[(spectra.first + i) * kNuisances + n] * value.real;
          sum[2 + 2 * n] += weights[(spectra.first + i) * kNuisances + n] * value.imag;
        }
      }
      ASSAY_UNROLL for (int n = 0; n < kSums; ++n) sums[n * spectra.bins() + bin] += sum[n];
    }
  }
};

// For each pixel of the run, for each wanted bin.
struct GatherValue {
  Spectra spectra;
  const Index* bins;
  Index pixels;  // in the whole list
  Complex* values;

  ASSAY_ANYWHERE void operator()(Index index) const {
    const Index i = index % spectra.count;
    values[index / spectra.count * pixels + spectra.first + i] =
        spectra.at(i, bins[index / spectra.count]);
  }
};

// In the order of Weight.
enum class Weighting { unit_overlap, overlap, absorption, parallax, moment };

// G times a weight, on the fine grid.
struct Correction {
  Probe probe;
  const Pixel* pixels;  // of the list
  Weighting weighting;
  float smallest_overlap;
  Shape fine;
  double steps[2][2];  // from bins to a frequency

  struct Cell {
    Point q;
    Index bin;
    float sign;  // of G's imaginary part, which is -1 where its mirror image is what is stored
    bool passed;
  };

  [[nodiscard]] ASSAY_ANYWHERE Cell locate(Index row, Index column, Shape scan) const {
    const auto down = static_cast<double>(2 * row < fine.rows ? row : row - fine.rows);
    const auto right =
        static_cast<double>(2 * column < fine.columns ? column : column - fine.columns);
    const double x = steps[0][0] * down + steps[0][1] * right;
    const double y = steps[1][0] * down + steps[1][1] * right;
    const bool mirrored = 2 * (column % scan.columns) > scan.columns;
    const Index bin = mirrored
                          ? (scan.rows - row % scan.rows) % scan.rows * (scan.columns / 2 + 1) +
                                scan.columns - column % scan.columns
                          : row % scan.rows * (scan.columns / 2 + 1) + column % scan.columns;
    return {{static_cast<float>(x), static_cast<float>(y)},
            bin,
            mirrored ? -1.0F : 1.0F,
            bin != 0 && x * x + y * y < 4.0 * probe.reach * probe.reach};
  }

  [[nodiscard]] ASSAY_ANYWHERE Complex apply(const Spectra& spectra, Index i,
                                             const Cell& cell) const {
    const Pixel pixel = pixels[spectra.first + i];
    Complex weight{dot(pixel.k, cell.q), 0};
    if (weighting == Weighting::parallax) {
      weight = gpu::phasor(fraction(-dot(pixel.slope, cell.q)));
    } else if (weighting != Weighting::moment) {
      if (!probe.is_open(pixel, cell.q, 1) && !probe.is_open(pixel, cell.q, -1)) return {};
      weight = probe.term(pixel, cell.q, 1) +
               (weighting == Weighting::absorption ? 1.0F : -1.0F) * probe.term(pixel, cell.q, -1);
      if (weighting == Weighting::unit_overlap)
        weight = 1 / gpu::larger(sqrtf(norm(weight)), smallest_overlap) * weight;
    }
    const Complex value = spectra.at(i, cell.bin);
    return Complex{value.real, cell.sign * value.imag} * weight;
  }

  // Whether a cell of the sum is ±conj of the one at -q, and so need not be made. At a Nyquist
  // frequency, -q is not on the grid.
  [[nodiscard]] ASSAY_ANYWHERE bool is_mirror(Index row, Index column) const {
    return 2 * column > fine.columns && 2 * row != fine.rows;
  }
};

// For each cell of the fine grid, whose sum is two doubles.
struct AddCorrected {
  Spectra spectra;
  Correction correction;
  double* sums;

  ASSAY_ANYWHERE void operator()(Index index) const {
    const Index row = index / correction.fine.columns;
    const Index column = index % correction.fine.columns;
    const Correction::Cell cell = correction.locate(row, column, spectra.scan);
    if (!cell.passed || correction.is_mirror(row, column)) return;
    double real = sums[2 * index];
    double imag = sums[2 * index + 1];
    for (Index start = 0; start < spectra.count; start += spectra.group) {
      Complex sum{};
      for (Index i = start; i < gpu::smaller(start + spectra.group, spectra.count); ++i)
        sum = sum + correction.apply(spectra, i, cell);
      real += sum.real;
      imag += sum.imag;
    }
    sums[2 * index] = real;
    sums[2 * index + 1] = imag;
  }
};

// For each cell of the fine grid, for one pixel of the run.
struct CorrectPixel {
  Spectra spectra;
  Correction correction;
  Index pixel;
  Complex* wave;

  ASSAY_ANYWHERE void operator()(Index index) const {
    const auto cell = correction.locate(index / correction.fine.columns,
                                        index % correction.fine.columns, spectra.scan);
    wave[index] =
        cell.passed ? correction.apply(spectra, pixel, cell) : Complex{index == 0 ? 1.0F : 0, 0};
  }
};

// For each value of a wave: adds its argument, and that squared.
struct AddArgument {
  const Complex* wave;
  double* sums;

  ASSAY_ANYWHERE void operator()(Index index) const {
    const double phase = atan2f(wave[index].imag, wave[index].real);
    sums[2 * index] += phase;
    sums[2 * index + 1] += phase * phase;
  }
};

}  // namespace assay::ssb::cuda
