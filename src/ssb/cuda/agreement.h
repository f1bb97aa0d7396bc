#pragma once

#include "ssb/cuda/optics.h"

namespace assay::ssb::cuda {

// Some samples of G, each with a value for every pixel.
struct SampleViews {
  const Point* frequencies;
  const Complex* values;
  Index pixels;
};

// What one sample gives under one model. The gradient is by the monomials of chi in radians, with
// x^i y^j in the order of i and then j, and then by the rotation and the envelope's parameters.
struct Share {
  static constexpr int kMonomials = (kDegreeOfChi + 1) * (kDegreeOfChi + 2) / 2;
  static constexpr int kOthers = 1 + Envelope::kOwnParameters;

  float agreement;
  gpu::Sums<kMonomials + kOthers> gradient;
};

// A block for each sample under each model.
struct MeasureAgreement {
  static constexpr int kThreads = 256;
  struct Shared {
    Probe probe;
  };

  SampleViews samples;
  Index count;
  const Probe* probes;
  const Pixel* pixels;  // by model
  float smallest_norm;
  Share* shares;

  template <typename Block>
  ASSAY_ANYWHERE void operator()(const Block& block, Shared& shared) const {
    const Point q = samples.frequencies[block.index % count];
    const Complex* values = samples.values + block.index % count * samples.pixels;
    const Pixel* disk = pixels + block.index / count * samples.pixels;
    const Probe& probe = shared.probe;
    block.each([&](int thread) {
      if (thread == 0) shared.probe = probes[block.index / count];
    });
    const auto conjugate_gamma = [&](Index b) {
      return probe.term(disk[b], q, 1) - probe.term(disk[b], q, -1);
    };
    const gpu::Sums<3> sums = block.sum([&](int thread) {
      gpu::Sums<3> sum{};
      for (Index b = thread; b < samples.pixels; b += kThreads) {
        const Complex gamma = conjugate_gamma(b);
        const Complex product = values[b] * gamma;
        sum = sum + gpu::Sums<3>{{product.real, product.imag, norm(gamma)}};
      }
      return sum;
    });
    const Complex factor =
        sums[2] < smallest_norm ? Complex{} : 1 / sums[2] * Complex{sums[0], sums[1]};
    const auto gradient = block.sum([&](int thread) {
      decltype(Share::gradient) sum{};
      for (Index b = thread; b < samples.pixels; b += kThreads) {
        const Complex residual =
            2 * (conj(factor) * (values[b] - factor * conj(conjugate_gamma(b))));
        for (int side = 0; side < 2; ++side)
          add_gradient(probe, disk[b], q, side == 0 ? 1.0F : -1.0F, residual, sum);
      }
      return sum;
    });
    block.each([&](int thread) {
      if (thread == 0) shares[block.index] = {norm(factor) * sums[2], gradient};
    });
  }

  // dS is the real part of `residual` times d(conj Gamma).
  static ASSAY_ANYWHERE void add_gradient(const Probe& probe, const Pixel& pixel, Point q,
                                          float sign, Complex residual,
                                          decltype(Share::gradient)& sum) {
    if (!probe.is_open(pixel, q, sign)) return;
    const Sideband side = probe.sideband(pixel, q, sign);
    const Complex product = residual * side.unit;
    const float by_phase = -product.imag * side.amplitude;  // its two signs cancel
    Point rows{by_phase, by_phase};                         // x^i, at u and at k
    int next = 0;
    ASSAY_UNROLL for (int i = 0; i <= kDegreeOfChi; ++i) {
      Point both = rows;
      ASSAY_UNROLL for (int j = 0; i + j <= kDegreeOfChi; ++j) {
        sum[next++] += both.x - both.y;
        both = {both.x * side.u.y, both.y * pixel.k.y};
      }
      rows = {rows.x * side.u.x, rows.y * pixel.k.x};
    }
    const Point motion = quarter_turn(pixel.k);
    const float phase_rate = dot(probe.chi_at(side.u).slope, motion) - dot(pixel.slope, motion);
    const Envelope::Rates weakening = probe.envelope.rates(
        side.envelope, pixel.k, q, sign * product.real * pixel.amplitude * side.aperture.value);
    // The aperture turns with the detector, so it sees only the shift turn.
    sum[Share::kMonomials] += static_cast<float>(2 * M_PI) * by_phase * phase_rate +
                              product.real * pixel.amplitude * side.envelope.factor *
                                  dot(side.aperture.slope, quarter_turn(q)) +
                              weakening.by_rotation;
    ASSAY_UNROLL for (int i = 0; i < Envelope::kOwnParameters; ++i) {
      sum[Share::kMonomials + 1 + i] += weakening.by_own[i];
    }
  }
};

}  // namespace assay::ssb::cuda
