#pragma once

#include "ssb/cuda/agreement.h"

// As on the CPU, N over a whole table is one FFT of the two sidebands, binned along q and across
// it.
namespace assay::ssb::cuda {

struct TableShapes {
  Shape bins;   // across and along
  Shape table;  // with no added aberration in the middle
  float pitch;
};

// What a table needs beside its bins.
struct TableSums {
  float unit;  // the value of one count in a bin
  float power;
  Complex cross;  // of the two sidebands
};

ASSAY_ANYWHERE Index wrapped(Index value, Index period) {
  return (value % period + period) % period;
}

// A block for each sample. The bins start as zero, and are two integers each.
struct BinSidebands {
  static constexpr int kThreads = 256;
  using Shared = gpu::NothingShared;

  SampleViews samples;
  Probe probe;
  const Pixel* pixels;
  TableShapes shapes;
  int* bins;
  TableSums* sums;

  template <typename Block>
  ASSAY_ANYWHERE void operator()(const Block& block, Shared& /*shared*/) const {
    const Point q = samples.frequencies[block.index];
    const Complex* values = samples.values + block.index * samples.pixels;
    const gpu::Sums<4> total = block.sum([&](int thread) {
      gpu::Sums<4> sum{};
      for (Index b = thread; b < samples.pixels; b += kThreads) {
        const Complex behind = probe.term(pixels[b], q, 1);
        const Complex ahead = probe.term(pixels[b], q, -1);
        const Complex cross = -1 * behind * conj(ahead);
        const float size = sqrtf(norm(values[b])) * (sqrtf(norm(behind)) + sqrtf(norm(ahead)));
        sum = sum + gpu::Sums<4>{{size, norm(behind) + norm(ahead), cross.real, cross.imag}};
      }
      return sum;
    });
    const float unit = gpu::larger(total[0] / (1 << 30), 1e-36F);
    block.each([&](int thread) {
      if (thread == 0) sums[block.index] = {unit, total[1], {total[2], total[3]}};
      for (Index b = thread; b < samples.pixels; b += kThreads) {
        for (int side = 0; side < 2; ++side)
          add(bins + 2 * block.index * shapes.bins.rows * shapes.bins.columns, pixels[b], q,
              side == 0 ? 1.0F : -1.0F, 1 / unit * values[b]);
      }
    });
  }

  ASSAY_ANYWHERE void add(int* own, const Pixel& pixel, Point q, float sign, Complex value) const {
    if (!probe.is_open(pixel, q, sign)) return;
    const auto nearest = [&](float phase, Index length) {
      return wrapped(static_cast<Index>(rintf(phase * shapes.pitch * static_cast<float>(length) /
                                              static_cast<float>(M_PI))),
                     length);
    };
    const Index cell =
        nearest(dot(pixel.k, quarter_turn(q)), shapes.bins.rows) * shapes.bins.columns +
        nearest(dot(pixel.k, q) - sign * dot(q, q) / 2, shapes.bins.columns);
    const Complex added = sign * value * probe.term(pixel, q, sign);
    gpu::add_atomically(own + 2 * cell, static_cast<int>(rintf(added.real)));
    gpu::add_atomically(own + 2 * cell + 1, static_cast<int>(rintf(added.imag)));
  }
};

struct CountsToFloats {
  const int* counts;
  float* values;

  ASSAY_ANYWHERE void operator()(Index i) const { values[i] = static_cast<float>(counts[i]); }
};

// For each cell of each table.
struct WeighCell {
  const Point* frequencies;
  const TableSums* sums;
  const Complex* transformed;
  TableShapes shapes;
  float smallest_norm;
  float* tables;

  ASSAY_ANYWHERE void operator()(Index i) const {
    const auto [rows, columns] = shapes.table;
    const Index sample = i / (rows * columns);
    const Index v = i / columns % rows - rows / 2;
    const Index t = i % columns - columns / 2;
    const Point q = frequencies[sample];
    const TableSums own = sums[sample];
    const Complex mixed =
        own.cross * phasor_of_radians(2 * shapes.pitch * dot(q, q) * static_cast<float>(t));
    // Binning keeps the sidebands from cancelling fully, and a small D would magnify the rest.
    const float d = gpu::larger(own.power + 2 * mixed.real, 0.01F * own.power);
    const Complex n = transformed[(sample * shapes.bins.rows + wrapped(v, shapes.bins.rows)) *
                                      shapes.bins.columns +
                                  wrapped(t, shapes.bins.columns)];
    tables[i] = d < smallest_norm ? 0 : norm(own.unit * n) / d;
  }
};

}  // namespace assay::ssb::cuda
