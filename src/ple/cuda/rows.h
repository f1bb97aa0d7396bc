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

// What is known of a call's rows. If they are of one type and all their quads are aligned, a load
// has no branch, and so a thread can wait for many at once.
enum class Layout { any, float32, bfloat16 };

template <Layout kLayout>
struct Rows {
  static constexpr bool kAligned = kLayout != Layout::any;

  Index streams;
  Index width;
  ElementType type;

  [[nodiscard]] ASSAY_ANYWHERE Index quads() const { return (width + 3) / 4; }

  // Columns past the row's end read as zero.
  [[nodiscard]] ASSAY_ANYWHERE Quad load(const View& x, Index row, Index quad) const {
    return load_as(is_float32(x.type), x, row, quad);
  }

  // Its type need not be that of the rows.
  [[nodiscard]] ASSAY_ANYWHERE Quad load_parameter(const View& x, Index row, Index quad) const {
    return load_as(x.type == ElementType::float32, x, row, quad);
  }

  ASSAY_ANYWHERE void store(const Quad& values, const View& x, Index row, Index quad) const {
    const Index first = row + 4 * quad;
    if (!is_whole(x, first, quad)) {
      ASSAY_UNROLL for (int i = 0; i < 4; ++i) {
        if (4 * quad + i < width) x.set_number(first + i, values.at[i]);
      }
    } else if (is_float32(x.type)) {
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
    if (is_float32(type)) return values;
    return Quad::of([&](int i) {
      return gpu::widen(ElementType::bfloat16, gpu::narrow(ElementType::bfloat16, values.at[i]));
    });
  }

 private:
  struct alignas(8) Narrow {
    std::uint16_t at[4];
  };

  static ASSAY_ANYWHERE bool is_float32(ElementType stored) {
    return kAligned ? kLayout == Layout::float32 : stored == ElementType::float32;
  }

  template <typename Four>
  static ASSAY_ANYWHERE Four* place(const View& x, Index first) {
    return reinterpret_cast<Four*>(static_cast<char*>(x.data) + first * Index{sizeof(Four) / 4});
  }

  [[nodiscard]] ASSAY_ANYWHERE bool is_whole(const View& x, Index first, Index quad) const {
    const int shift = x.type == ElementType::float32 ? 2 : 1;
    return kAligned || (4 * quad + 4 <= width &&
                        ((reinterpret_cast<std::uintptr_t>(x.data) >> shift) + first) % 4 == 0);
  }

  [[nodiscard]] ASSAY_ANYWHERE Quad load_as(bool float32, const View& x, Index row,
                                            Index quad) const {
    const Index first = row + 4 * quad;
    if (!is_whole(x, first, quad))
      return Quad::of([&](int i) { return 4 * quad + i < width ? x.number(first + i) : 0; });
    if (float32) return *place<Quad>(x, first);
    const Narrow bits = *place<Narrow>(x, first);
    return Quad::of([&](int i) { return gpu::widen(ElementType::bfloat16, bits.at[i]); });
  }
};

struct GainRows {
  View gains;
  float added;  // 1 for Gains::one_plus

  template <Layout kLayout>
  [[nodiscard]] ASSAY_ANYWHERE Quad load(const Rows<kLayout>& rows, Index stream,
                                         Index quad) const {
    const Quad stored = rows.load_parameter(gains, stream * rows.width, quad);
    return Quad::of([&](int i) { return stored.at[i] + added; });
  }
};

ASSAY_ANYWHERE Quad scaled(const Quad& x, float scale) {
  return Quad::of([&](int i) { return x.at[i] * scale; });
}

ASSAY_ANYWHERE Quad times(const Quad& a, const Quad& b) {
  return Quad::of([&](int i) { return a.at[i] * b.at[i]; });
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

ASSAY_ANYWHERE double inverse_rms(double squares, Index width, float epsilon) {
  return 1 / sqrt(squares / static_cast<double>(width) + epsilon);
}

// Sequences packed along the tokens. The host cannot check these without waiting for the GPU, so a
// sequence that is out of range is marked, and its state is never touched.
struct Batch {
  struct Sequence {
    Index first;
    Index end;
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
    if (first < 0 || first > end || end > tokens) return {0, 0, 0, 0, false};
    const Index slot = slots.present ? slots.whole(b) : b;
    const Index taken = accepted.present ? accepted.whole(b) : end - first;
    return {first, end, slot, taken,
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
