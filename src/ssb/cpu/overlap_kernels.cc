#include "core/fft.h"
#include "ssb/cpu/sample_kernels.h"
#include "ssb/pixel_grid.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ssb/cpu/overlap_kernels.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "ssb/cpu/sideband-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ssb::cpu::HWY_NAMESPACE {

// Adds `gain` times T1, for sign = 1, or T2. The real parts come first, then the imaginary ones.
void add_sideband(const TurnedPixels& pixels, const Model& model, const Polynomial& chi,
                  const Vector2& q, double sign, float gain, Index* open, float* out) {
  const Index count = list_open_vectors(pixels, sign * q, open);
  if (count == 0) return;
  const PhaseInTurns phase(sideband_phase(chi, q, sign));
  const Sideband sideband(pixels, model, phase, q, sign, sign * gain);
  float* imag = out + pixels.x.size();
  const auto add = [&](Index i, Floats amplitude) HWY_ATTR {
    const Complexes unit = sideband.unit(i);
    store(hn::MulAdd(amplitude, unit.real, load(out + i)), out + i);
    store(hn::NegMulAdd(amplitude, unit.imag, load(imag + i)), imag + i);
  };
  if (Envelope::weakens(model)) {
    for (const Index i : std::span(open, count)) add(i, sideband.amplitude<true>(i).value);
  } else {
    for (const Index i : std::span(open, count)) add(i, sideband.amplitude<false>(i).value);
  }
}

std::complex<double> inner_product(const float* a, const float* b, Index size) {
  Complexes sum{hn::Zero(kTag), hn::Zero(kTag)};
  for (Index i = 0; i < size; i += kLanes) {
    sum = multiply_add({load(a + i), hn::Neg(load(a + size + i))},
                       {load(b + i), load(b + size + i)}, sum);
  }
  return {sum_lanes(sum.real), sum_lanes(sum.imag)};
}

// The sum of conj(x) y / (|x|^2 + epsilon), over interleaved parts.
std::complex<double> divide_and_sum(const float* x, const float* y, Index size, float epsilon) {
  Complexes sum{hn::Zero(kTag), hn::Zero(kTag)};
  for (Index i = 0; i < size; i += kLanes) {
    Complexes a;
    Complexes b;
    hn::LoadInterleaved2(kTag, x + 2 * i, a.real, a.imag);
    hn::LoadInterleaved2(kTag, y + 2 * i, b.real, b.imag);
    const Floats weight = splat(1.0F) / (norm(a) + splat(epsilon));
    sum = multiply_add(scale({a.real, hn::Neg(a.imag)}, weight), b, sum);
  }
  return {sum_lanes(sum.real), sum_lanes(sum.imag)};
}

}  // namespace assay::ssb::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::ssb::cpu {
namespace {

HWY_EXPORT(add_sideband);
HWY_EXPORT(inner_product);
HWY_EXPORT(divide_and_sum);

class AtOneFrequency final : public OverlapKernels {
 public:
  AtOneFrequency(const Pixels& pixels, const Model& model)
      : pixels_(pixels, model),
        model_(model),
        chi_(to_polynomial(model.coefficients)),
        grid_(pixels),
        fft_({{grid_.shape.rows, grid_.shape.columns, grid_.shape.columns},
              {grid_.shape.columns, 1, 1}},
             {}, FftSign::forward, false) {}

  [[nodiscard]] Eigen::MatrixXcd products(std::span<const Vector2> frequencies,
                                          bool absorption) const override {
    const Index count = std::ssize(frequencies);
    const Index columns = absorption ? 2 * count : count;
    Scratch& own = cleared(columns);
    for (Index i = 0; i < columns; ++i) {
      add(own, frequencies[i % count], 1, 1, i);
      add(own, frequencies[i % count], -1, i < count ? -1 : 1, i);
    }
    Eigen::MatrixXcd result(columns, columns);
    for (Index a = 0; a < columns; ++a) {
      for (Index b = a; b < columns; ++b) {
        result(a, b) = HWY_DYNAMIC_DISPATCH(inner_product)(column(own, a), column(own, b), size());
        result(b, a) = std::conj(result(a, b));
      }
    }
    return result;
  }

  [[nodiscard]] Eigen::Vector2cd deconvolve(std::span<const std::complex<double>> values,
                                            const Vector2& q, double epsilon) const override {
    Scratch& own = cleared(2);
    const Index cells = grid_.shape.size();
    own.planes.resize(3 * cells);  // cells outside the disk stay zero in the first
    const auto transform = [&](const auto& value, Index plane) {
      for (std::size_t b = 0; b < values.size(); ++b) own.planes[grid_.cells[b]] = value(b);
      fft_(own.planes.data(), &own.planes[plane * cells]);
      return reinterpret_cast<const float*>(&own.planes[plane * cells]);
    };
    const float* measured = transform([&](Index b) { return std::complex<float>(values[b]); }, 1);
    Eigen::Vector2cd sums;
    for (const Index side : {0, 1}) {
      add(own, q, side == 0 ? 1 : -1, 1, side);
      const float* term = column(own, side);
      const float* x =
          transform([&](Index b) { return std::complex(term[b], term[size() + b]); }, 2);
      sums[side] =
          HWY_DYNAMIC_DISPATCH(divide_and_sum)(x, measured, cells, static_cast<float>(epsilon));
    }
    return sums;
  }

 private:
  struct Scratch {
    std::vector<Index> open;
    std::vector<float> columns;
    std::vector<std::complex<float>> planes;
  };

  [[nodiscard]] Index size() const { return pixels_.x.size(); }
  float* column(Scratch& own, Index i) const { return &own.columns[2 * size() * i]; }

  [[nodiscard]] Scratch& cleared(Index columns) const {
    Scratch& own = scratch_.local();
    own.open.resize(size());
    own.columns.assign(2 * size() * columns, 0);
    return own;
  }

  void add(Scratch& own, const Vector2& q, double sign, float gain, Index i) const {
    HWY_DYNAMIC_DISPATCH(add_sideband)
    (pixels_, model_, chi_, q, sign, gain, own.open.data(), column(own, i));
  }

  TurnedPixels pixels_;
  Model model_;
  Polynomial chi_;
  PixelGrid grid_;
  Fft<float> fft_;
  PerThread<Scratch> scratch_;
};

}  // namespace

std::unique_ptr<OverlapKernels> make_overlap_kernels(const Pixels& pixels, const Model& model) {
  return std::make_unique<AtOneFrequency>(pixels, model);
}

}  // namespace assay::ssb::cpu
#endif
