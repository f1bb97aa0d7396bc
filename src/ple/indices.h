#pragma once

#include <cstdint>

#include "assay/ple/ple.h"

namespace assay::ple {

// Where an element of a tensor of one or two axes is.
inline Index offset_of(const Tensor& x, Index row, Index column = 0) {
  return row * x.strides[0] + column * x.strides[1];
}

inline Index index_at(const Tensor& x, Index row, Index column = 0) {
  const Index offset = offset_of(x, row, column);
  if (x.type == ElementType::int32) return static_cast<const std::int32_t*>(x.data)[offset];
  return static_cast<const std::int64_t*>(x.data)[offset];
}

inline void set_index(const MutableTensor& x, Index row, Index column, Index value) {
  const Index offset = offset_of(x, row, column);
  if (x.type == ElementType::int32) {
    static_cast<std::int32_t*>(x.data)[offset] = static_cast<std::int32_t>(value);
  } else {
    static_cast<std::int64_t*>(x.data)[offset] = value;
  }
}

inline double number_at(const Tensor& x, Index row, Index column = 0) {
  return read_scalar(x.type, x.data, offset_of(x, row, column));
}

struct Sequence {
  Index first;
  Index end;
  Index slot;
  Index accepted;
};

// Sequences, with what is absent filled in.
class Batch {
 public:
  Batch(const Sequences& given, Index tokens) : given_(given), tokens_(tokens) {}

  [[nodiscard]] Index size() const { return given_.starts ? given_.starts.shape[0] - 1 : 1; }

  Sequence operator[](Index i) const {
    const Index first = given_.starts ? index_at(given_.starts, i) : 0;
    const Index end = given_.starts ? index_at(given_.starts, i + 1) : tokens_;
    return {first, end, given_.slots ? index_at(given_.slots, i) : i,
            given_.accepted ? index_at(given_.accepted, i) : end - first};
  }

  [[nodiscard]] Sequence of_token(Index token) const {
    Index low = 0;
    for (Index high = size(); high - low > 1;) {
      const Index middle = (low + high) / 2;
      (index_at(given_.starts, middle) <= token ? low : high) = middle;
    }
    return (*this)[low];
  }

 private:
  const Sequences& given_;
  Index tokens_;
};

}  // namespace assay::ple
