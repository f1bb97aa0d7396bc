#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "core/numbers.h"
#include "ple/backend.h"

// Where the kernels' rows are, and how threads share them.
namespace assay::ple::cpu {

// Of [T, N] or [T, H, N]. Null if the tensor is absent.
template <typename S>
const S* row(const Tensor& x, Index token, Index stream = 0) {
  return x ? static_cast<const S*>(x.data) + token * x.strides[0] + stream * x.strides[1] : nullptr;
}

template <typename S>
struct Output {
  S* data = nullptr;
  bool past_cache = false;
};

template <typename S>
Output<S> cached_row(const MutableTensor& x, Index token, Index stream = 0) {
  return {const_cast<S*>(row<S>(x, token, stream))};
}

// An output too large for a core's own cache is written past it, which spares reading its
// lines first. One that replaces `source` is in the cache already.
template <typename S>
Output<S> output_row(const MutableTensor& x, Index token, Index stream = 0,
                     const Tensor& source = {}) {
  constexpr Index kLarge = Index{1} << 20;
  S* data = cached_row<S>(x, token, stream).data;
  return {data, x.size() * Index{sizeof(S)} > kLarge && x.data != source.data &&
                    reinterpret_cast<std::uintptr_t>(data) % 64 == 0};
}

// Gains and conv weights are float32 or bfloat16, whatever the activations are.
struct Numbers {
  Numbers() = default;
  Numbers(const Tensor& x, Index offset)
      : data(static_cast<const std::byte*>(x.data) + offset * size_of(x.type)),
        narrow(x.type == ElementType::bfloat16) {}

  const void* data = nullptr;
  bool narrow = false;
};

struct GainRow {
  GainRow() = default;
  GainRow(const Tensor& gains, Index stream, Gains convention)
      : stored(gains, stream * gains.shape[1]), plus(convention == Gains::one_plus ? 1 : -0.0F) {}

  Numbers stored;
  float plus = 0;
};

inline float sigmoid(double x) { return static_cast<float>(1 / (1 + std::exp(-x))); }

inline float inverse_rms(float squares, Index width, float epsilon) {
  return static_cast<float>(1 / std::sqrt(squares / static_cast<double>(width) + epsilon));
}

// The rows that the next token will read. Each of this token's loops takes a share of them to
// prefetch, so that memory stays busy while a loop works from the cache.
template <typename S>
class Lookahead {
 public:
  explicit Lookahead(Index shares = 1) : shares_(std::max<Index>(shares, 1)) {}

  void add(const S* row) {
    if (row != nullptr && count_ < kMost) rows_[count_++] = row;
  }

  void add(const Tensor& streams, Index token, Index first_stream, Index end_stream) {
    for (Index c = first_stream; c < end_stream; ++c) add(row<S>(streams, token, c));
  }

  std::span<const S* const> take(Index shares) {
    const Index first = end();
    taken_ = std::min(taken_ + shares, shares_);
    return {rows_ + first, rows_ + end()};
  }

  std::span<const S* const> take_the_rest() { return take(shares_); }

 private:
  static constexpr Index kMost = 32;

  [[nodiscard]] Index end() const { return divide_up(count_ * taken_, shares_); }

  const S* rows_[kMost];
  Index count_ = 0;
  Index shares_;
  Index taken_ = 0;
};

// Cuts `count` items, each of which moves `bytes`, into runs for the threads.
class Runs {
 public:
  // More runs balance the threads better, but each starts with a cold cache.
  Runs(Index count, Index bytes, const Threads& threads, Index for_a_thread = 4)
      : count_(count), threads_(threads.at_most(count * bytes / kBytesForAThread)) {
    const Index longest = std::max<Index>(kMostBytes / std::max<Index>(bytes, 1), 1);
    const Index runs = threads_.count() > 1 ? for_a_thread * threads_.count() : 1;
    length_ = std::clamp<Index>(divide_up(count, runs), 1, longest);
  }

  // Calls body(first, end).
  template <typename Body>
  void for_each(const Body& body) const {
    threads_.for_each(divide_up(count_, length_), [&](Index i, int) {
      body(i * length_, std::min(count_, (i + 1) * length_));
    });
  }

 private:
  static constexpr Index kBytesForAThread = Index{100} << 10;
  static constexpr Index kMostBytes = Index{16} << 20;

  Index count_;
  Threads threads_;
  Index length_;
};

}  // namespace assay::ple::cpu
