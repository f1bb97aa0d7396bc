#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "assay/core/frames.h"
#include "core/poisson.h"

namespace assay::cases {

template <typename T>
std::string type_code() {
  const char* kind = std::is_floating_point_v<T> ? "=f" : std::is_signed_v<T> ? "=i" : "=u";
  return kind + std::to_string(sizeof(T));
}

// A scan in memory that can be altered.
template <typename T>
struct Scan {
  Shape shape;
  Shape detector;
  std::vector<T> values = std::vector<T>(shape.size() * detector.size());

  T& at(Index frame, Index row, Index column) {
    return values[frame * detector.size() + row * detector.columns + column];
  }
  void scale_frame(Index frame, T factor) {
    for (Index i = 0; i < detector.size(); ++i) values[frame * detector.size() + i] *= factor;
  }
  [[nodiscard]] std::shared_ptr<Frames> frames() const {
    return view_frames({values.data(),
                        type_code<T>(),
                        {shape.rows, shape.columns, detector.rows, detector.columns},
                        {}});
  }
};

template <typename T>
Scan<T> read_all(const Frames& frames, Shape shape) {
  Scan<T> scan{shape, frames.info().detector_shape};
  frames.read(0, shape.size(), scan.values.data());
  return scan;
}

struct DiskSpec {
  double row;
  double column;
  double radius;
  double counts = 30;
  double drift = 0;  // of the centre's row down the scan, and the opposite of its column's along it
};

// Shot noise on a disk with no specimen.
inline Scan<std::uint16_t> noisy_disk(Shape shape, Shape detector, const DiskSpec& disk) {
  Scan<std::uint16_t> scan{shape, detector};
  std::mt19937 random(shape.size());
  const auto share = [](Index i, Index count) {
    return static_cast<double>(i) / static_cast<double>(count - 1) - 0.5;
  };
  for (Index frame = 0; frame < shape.size(); ++frame) {
    const double row = disk.row + disk.drift * share(frame / shape.columns, shape.rows);
    const double column = disk.column - disk.drift * share(frame % shape.columns, shape.columns);
    for (Index r = 0; r < detector.rows; ++r) {
      for (Index c = 0; c < detector.columns; ++c) {
        const double distance =
            std::hypot(static_cast<double>(r) - row, static_cast<double>(c) - column);
        const double mean = disk.counts * std::clamp(disk.radius - distance + 0.5, 0.0, 1.0);
        if (mean > 0) scan.at(frame, r, c) = draws::poisson(random, mean);
      }
    }
  }
  return scan;
}

}  // namespace assay::cases
