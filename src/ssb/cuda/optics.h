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

// One term of conj Gamma is sign * amplitude * unit.
struct Sideband {
  Point u;  // k - sign q
  Sloped aperture;
  float depth_phase;
  float envelope;
  float amplitude;
  Complex unit;
};

struct Probe {
  float chi[kDegreeOfChi + 1][kDegreeOfChi + 1];  // (i, j) multiplies x^i y^j
  float depth;
  Point tilt;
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

  // The depth phase is this times the depth.
  [[nodiscard]] ASSAY_ANYWHERE float lever(const Pixel& pixel, Point q, float sign) const {
    return dot(q, {pixel.k.x - tilt.x, pixel.k.y - tilt.y}) - sign * dot(q, q) / 2;
  }

  [[nodiscard]] ASSAY_ANYWHERE Sideband sideband(const Pixel& pixel, Point q, float sign) const {
    Sideband side{{pixel.k.x - sign * q.x, pixel.k.y - sign * q.y}, {}, 0, 1, 0, {}};
    side.aperture = aperture_at(side.u);
    side.depth_phase = depth * lever(pixel, q, sign);
    if (fabsf(side.depth_phase) > 1e-6F)
      side.envelope = radians(side.depth_phase).imag / side.depth_phase;
    side.amplitude = pixel.amplitude * side.aperture.value * side.envelope;
    side.unit = gpu::phasor(sign * (fraction(chi_at(side.u).value) - pixel.turns));
    return side;
  }

  // Without its sign.
  [[nodiscard]] ASSAY_ANYWHERE Complex term(const Pixel& pixel, Point q, float sign) const {
    if (!is_open(pixel, q, sign)) return {};
    const Sideband side = sideband(pixel, q, sign);
    return side.amplitude * side.unit;
  }

  static ASSAY_ANYWHERE Complex radians(float angle) {
    return gpu::phasor(angle * static_cast<float>(0.5 / M_PI));
  }
};

// The derivative of the envelope. Near zero its closed form would cancel.
ASSAY_ANYWHERE float envelope_slope(const Sideband& side) {
  const float x = side.depth_phase;
  if (fabsf(x) < 0.4F) return x * (-1.0F / 3 + x * x * (1.0F / 30 - x * x / 840));
  return (Probe::radians(x).real - side.envelope) / x;
}

}  // namespace assay::ssb::cuda
