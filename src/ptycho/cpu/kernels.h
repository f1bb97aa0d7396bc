#pragma once

#include <vector>

#include "core/memory.h"
#include "ptycho/backend.h"
#include "ptycho/cpu/transform.h"

namespace assay::ptycho::cpu {

// Aligned floats that are allocated again only to grow, and then lose their values.
class Floats {
 public:
  float* resize(Index size) {
    if (size > capacity_) values_ = Buffer<float>(capacity_ = size);
    return data();
  }
  float* zeros(Index size) { return std::fill_n(resize(size), size, 0.0F) - size; }
  float* data() { return values_.data(); }
  [[nodiscard]] const float* data() const { return values_.data(); }

 private:
  Buffer<float> values_;
  Index capacity_ = 0;
};

// A scene as the kernels read it. Spectra are in the order of a sweep.
struct Staged {
  const Scene* scene = nullptr;
  Transform transform{kWindowSides[0]};
  Floats probes;
  Floats propagator;    // with the scale of two transforms
  Floats transmission;  // each row's real parts and then its imaginary, for each layer or for all
  Floats weight;        // these three have rows of a whole number of kRowUnit
  Floats floor;
  Floats background;
};

// The gradient of a run of visits, on the part of the specimen that they cover.
struct Canvas {
  enum Plane { log_amplitude, light, first_phase };

  Index top = 0;
  Index left = 0;
  Shape shape;
  Floats planes;
  Floats by_probe;  // these two are in the order of a sweep
  Floats by_propagator;
  std::vector<double> by_blur;
  Floats by_background;
};

// What one thread works in.
struct Scratch {
  Floats waves;  // one for each space, and a strip
  Floats leaving;
  Floats arriving;
  Floats detected;
  Floats common;
  Floats ramps;
  Floats intensity;
  Floats readout;
};

// Where a visit's own results go. Without a canvas, there is no gradient.
struct Destination {
  double* loss;
  Image<float>* pattern;
  Pair* by_place;
  Canvas* canvas;
  bool by_propagator;
};

// Of the vectors that the kernels use, which decide the order of a sweep.
Index count_lanes();

// Writes some rows of one slice's transmission.
void transmit(const Specimen& specimen, Index slice, Index first_row, Index rows, float* out);

void pass_through(const Staged& staged, const Visit& visit, ReadCounts read, Scratch& scratch,
                  const Destination& to);

// to += factor * from
void add_rows(const float* from, Index from_stride, float factor, Shape shape, float* to,
              Index to_stride);

}  // namespace assay::ptycho::cpu
