#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace assay {

using Index = std::ptrdiff_t;

struct Shape {
  Index rows = 0;
  Index columns = 0;

  [[nodiscard]] Index size() const { return rows * columns; }
  [[nodiscard]] bool contains(Index row, Index column) const {
    return row >= 0 && row < rows && column >= 0 && column < columns;
  }
  bool operator==(const Shape&) const = default;
};

// A row-major array that owns its values.
template <typename T>
struct Image {
  Shape shape;
  std::vector<T> values;

  Image() = default;
  explicit Image(Shape size, const T& fill = T{}) : shape(size), values(size.size(), fill) {}
  template <typename U>
  explicit Image(const Image<U>& other)
      : shape(other.shape), values(other.values.begin(), other.values.end()) {}

  T& operator()(Index row, Index column) { return values[row * shape.columns + column]; }
  const T& operator()(Index row, Index column) const {
    return values[row * shape.columns + column];
  }
};

}  // namespace assay
