#pragma once

#include "gpu/view.h"

// A thread takes four neighbouring columns, in one access where they are aligned.
namespace assay::ple::cuda {

using gpu::View;

struct alignas(16) Quad {
  float at[4];

  template <typename Value>
  static ASSAY_ANYWHERE Quad of(const Value& value) {
    return {{value(0), value(1), value(2), value(3)}};
  }
};

struct Rows {
  Index streams;
  Index width;
  ElementType type;

  [[nodiscard]] ASSAY_ANYWHERE Index quads() const { return (width + 3) / 4; }

  // Columns past the row's end read as zero.
  [[nodiscard]] ASSAY_ANYWHERE Quad load(const View& x, Index row, Index quad) const {
    const Index first = row + 4 * quad;
    if (is_whole(x, first, quad)) {
      if (x.type == ElementType::float32) return *place<Quad>(x, first);
      const Narrow bits = *place<Narrow>(x, first);
      return Quad::of([&](int i) { return gpu::widen(ElementType::bfloat16, bits.at[i]); });
    }
    return Quad::of([&](int i) { return 4 * quad + i < width ? x.number(first + i) : 0; });
  }

  ASSAY_ANYWHERE void store(const Quad& values, const View& x, Index row, Index quad) const {
    const Index first = row + 4 * quad;
    if (!is_whole(x, first, quad)) {
      ASSAY_UNROLL for (int i = 0; i < 4; ++i) {
        if (4 * quad + i < width) x.set_number(first + i, values.at[i]);
      }
    } else if (x.type == ElementType::float32) {
      *place<Quad>(x, first) = values;
    } else {
      Narrow bits;
      ASSAY_UNROLL for (int i = 0; i < 4; ++i) bits.at[i] =
          gpu::narrow(ElementType::bfloat16, values.at[i]);
      *place<Narrow>(x, first) = bits;
    }
  }

  // As if they had been stored and read again.
  [[nodiscard]] ASSAY_ANYWHERE Quad rounded(const Quad& values) const {
    if (type == ElementType::float32) return values;
    return Quad::of([&](int i) {
      return gpu::widen(ElementType::bfloat16, gpu::narrow(ElementType::bfloat16, values.at[i]));
    });
  }

 private:
  struct alignas(8) Narrow {
    std::uint16_t at[4];
  };

  template <typename Four>
  static ASSAY_ANYWHERE Four* place(const View& x, Index first) {
    return reinterpret_cast<Four*>(static_cast<char*>(x.data) + first * Index{sizeof(Four) / 4});
  }

  [[nodiscard]] ASSAY_ANYWHERE bool is_whole(const View& x, Index first, Index quad) const {
    const int shift = x.type == ElementType::float32 ? 2 : 1;
    return 4 * quad + 4 <= width &&
           ((reinterpret_cast<std::uintptr_t>(x.data) >> shift) + first) % 4 == 0;
  }
};

struct GainRows {
  View gains;
  float added;  // 1 for Gains::one_plus

  [[nodiscard]] ASSAY_ANYWHERE Quad load(const Rows& rows, Index stream, Index quad) const {
    const Quad stored = rows.load(gains, stream * rows.width, quad);
    return Quad::of([&](int i) { return stored.at[i] + added; });
  }
};

ASSAY_ANYWHERE Quad scaled(const Quad& x, float scale) {
  return Quad::of([&](int i) { return x.at[i] * scale; });
}

ASSAY_ANYWHERE Quad normed(const Quad& x, float scale, const Quad& gains) {
  return Quad::of([&](int i) { return x.at[i] * scale * gains.at[i]; });
}

ASSAY_ANYWHERE float add_products(const Quad& a, const Quad& b, float sum) {
  ASSAY_UNROLL for (int i = 0; i < 4; ++i) sum = fmaf(a.at[i], b.at[i], sum);
  return sum;
}

// What is one number for a row is finished in float64, as on the CPU.
ASSAY_ANYWHERE float sigmoid(double x) { return static_cast<float>(1 / (1 + exp(-x))); }

ASSAY_ANYWHERE float inverse_rms(float squares, Index width, float epsilon) {
  return static_cast<float>(1 / sqrt(squares / static_cast<double>(width) + epsilon));
}

// Sequences packed along the tokens. The host cannot check these without waiting for the GPU, so a
// sequence that is out of range is marked, and its state is never touched.
struct Batch {
  struct Sequence {
    Index first;
    Index slot;
    Index accepted;
    bool sound;
  };

  View starts;
  View slots;
  View accepted;
  Index count;
  Index tokens;
  Index state_slots;

  [[nodiscard]] ASSAY_ANYWHERE Sequence at(Index b) const {
    const Index first = starts.present ? starts.whole(b) : 0;
    const Index end = starts.present ? starts.whole(b + 1) : tokens;
    if (first < 0 || first > end || end > tokens) return {0, 0, 0, false};
    const Index slot = slots.present ? slots.whole(b) : b;
    const Index taken = accepted.present ? accepted.whole(b) : end - first;
    return {first, slot, taken,
            slot >= 0 && slot < state_slots && taken >= 0 && taken <= end - first};
  }

  [[nodiscard]] ASSAY_ANYWHERE Sequence of_token(Index token) const {
    Index low = 0;
    for (Index high = count; high - low > 1;) {
      const Index middle = (low + high) / 2;
      (starts.whole(middle) <= token ? low : high) = middle;
    }
    Sequence sequence = at(low);
    sequence.sound = sequence.sound && sequence.first <= token;
    return sequence;
  }
};

}  // namespace assay::ple::cuda
