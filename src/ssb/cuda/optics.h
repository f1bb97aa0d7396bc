#pragma once

#include "gpu/kernel.h"

// The optics of docs/method.md in single precision. Frequencies are in aperture radii and the
// scan's axes, and phases in turns.
namespace assay::ssb::cuda {

using gpu::Complex;

struct Point {
  float x;
  float y;
};

ASSAY_ANYWHERE float dot(Point a, Point b) { return a.x * b.x + a.y * b.y; }
ASSAY_ANYWHERE Point quarter_turn(Point a) { return {-a.y, a.x}; }
ASSAY_ANYWHERE float fraction(float turns) { return turns - rintf(turns); }

ASSAY_ANYWHERE Complex phasor_of_radians(float angle) {
  return gpu::phasor(angle * static_cast<float>(0.5 / M_PI));
}

inline constexpr int kDegreeOfChi = 6;

// A value, and its gradient.
struct Sloped {
  float value;
  Point slope;
};

// One disk pixel under one model.
struct Pixel {
  Point k;
  float amplitude;
  float turns;  // chi(k), less its whole turns
  Point slope;  // of chi
};

// What weakens the sideband of P(k - sign q).
struct Envelope {
  float depth;
  Point tilt;
  float spread;  // the images' kernels have one, and the search's, which need the rates, do not

  struct Value {
    float lever;  // the depth phase over the depth
    float factor;
  };

  // How many parameters it adds to a gradient: the depth, and the tilt's two parts.
  static constexpr int kOwnParameters = 3;
  struct Rates {
    float by_rotation;
    float by_own[kOwnParameters];
  };

  [[nodiscard]] ASSAY_ANYWHERE Value at(Point k, Point q, float sign) const {
    const float upright = dot(q, k) - sign * dot(q, q) / 2;
    const float lever = upright - dot(q, tilt);
    const float coherence = spread != 0 ? expf(-2 * spread * upright * upright) : 1;
    const float x = depth * lever;
    return {lever, coherence * (fabsf(x) > 1e-6F ? phasor_of_radians(x).imag / x : 1)};
  }

  // The gradient of the factor, times `weight`.
  [[nodiscard]] ASSAY_ANYWHERE Rates rates(Value value, Point k, Point q, float weight) const {
    const float x = depth * value.lever;
    // Near zero the closed form would cancel.
    const float slope = fabsf(x) < 0.4F ? x * (-1.0F / 3 + x * x * (1.0F / 30 - x * x / 840))
                                        : (phasor_of_radians(x).real - value.factor) / x;
    const float by_phase = weight * slope;
    return {by_phase * depth * dot(q, quarter_turn(k)),
            {by_phase * value.lever, -by_phase * depth * q.x, -by_phase * depth * q.y}};
  }
};

// One term of conj Gamma is sign * amplitude * unit.
struct Sideband {
  Point u;  // k - sign q
  Sloped aperture;
  Envelope::Value envelope;
  float amplitude;
  Complex unit;
};

struct Probe {
  float chi[kDegreeOfChi + 1][kDegreeOfChi + 1];  // (i, j) multiplies x^i y^j
  Envelope envelope;
  float steepness;  // of the soft edge
  float reach;

  // A measured aperture, and the way from u to its pixels.
  const float* measured;
  int rows;
  int columns;
  Point center;
  Point down;
  Point right;

  [[nodiscard]] ASSAY_ANYWHERE Sloped chi_at(Point u) const {
    Sloped sum{};
    ASSAY_UNROLL for (int i = kDegreeOfChi; i >= 0; --i) {
      float in_y = 0;
      float by_y = 0;
      ASSAY_UNROLL for (int j = kDegreeOfChi - i; j >= 0; --j) {
        by_y = by_y * u.y + in_y;
        in_y = in_y * u.y + chi[i][j];
      }
      sum = {sum.value * u.x + in_y, {sum.slope.x * u.x + sum.value, sum.slope.y * u.x + by_y}};
    }
    return sum;
  }

  [[nodiscard]] ASSAY_ANYWHERE Sloped aperture_at(Point u) const {
    if (measured == nullptr) {
      const float radius = sqrtf(dot(u, u));
      const float value = (1 - radius) * steepness + 0.5F;
      if (value <= 0 || value >= 1) return {value <= 0 ? 0.0F : 1.0F, {}};
      return {value, {-steepness * u.x / radius, -steepness * u.y / radius}};
    }
    const float row = fminf(fmaxf(center.x + dot(down, u), 0), static_cast<float>(rows - 2));
    const float column = fminf(fmaxf(center.y + dot(right, u), 0), static_cast<float>(columns - 2));
    const float* top = measured + static_cast<int>(row) * columns + static_cast<int>(column);
    const float* bottom = top + columns;
    const Point part{row - floorf(row), column - floorf(column)};
    const float upper = top[0] + part.y * (top[1] - top[0]);
    const float by_row = bottom[0] + part.y * (bottom[1] - bottom[0]) - upper;
    const float by_column =
        (top[1] - top[0]) + part.x * ((bottom[1] - bottom[0]) - (top[1] - top[0]));
    return {upper + part.x * by_row,
            {by_row * down.x + by_column * right.x, by_row * down.y + by_column * right.y}};
  }

  [[nodiscard]] ASSAY_ANYWHERE bool is_open(const Pixel& pixel, Point q, float sign) const {
    const Point u{pixel.k.x - sign * q.x, pixel.k.y - sign * q.y};
    return dot(u, u) < reach * reach;
  }

  [[nodiscard]] ASSAY_ANYWHERE Sideband sideband(const Pixel& pixel, Point q, float sign) const {
    Sideband side{{pixel.k.x - sign * q.x, pixel.k.y - sign * q.y}, {}, {}, 0, {}};
    side.aperture = aperture_at(side.u);
    side.envelope = envelope.at(pixel.k, q, sign);
    side.amplitude = pixel.amplitude * side.aperture.value * side.envelope.factor;
    side.unit = gpu::phasor(sign * (fraction(chi_at(side.u).value) - pixel.turns));
    return side;
  }

  // Without its sign.
  [[nodiscard]] ASSAY_ANYWHERE Complex term(const Pixel& pixel, Point q, float sign) const {
    if (!is_open(pixel, q, sign)) return {};
    const Sideband side = sideband(pixel, q, sign);
    return side.amplitude * side.unit;
  }
};

}  // namespace assay::ssb::cuda
