#include <optional>

#include "core/fft.h"
#include "ssb/cpu/instrument.h"
#include "ssb/cpu/pair_sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ssb/cpu/overlap_kernels.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "ssb/cpu/planes-inl.h"
#include "ssb/cpu/sideband-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ssb::cpu::HWY_NAMESPACE {

// Writes T1, for sign = 1, or T2.
void write_sideband(const TurnedPixels& pixels, const Model& model, const Polynomial& chi,
                    const Vector2& q, double sign, Index* open, Plane out) {
  clear(out, pixels.x.size());
  const Index count = list_open_vectors(pixels, sign * q, open, model.rim);
  if (count == 0) return;
  const PhaseInTurns phase(sideband_phase(chi, q, sign));
  const Sideband sideband(pixels, model, phase, q, sign, sign);
  const auto write = [&](Index i, Floats amplitude)
                         HWY_ATTR { store(conjugate(scale(sideband.unit(i), amplitude)), out, i); };
  if (Envelope::weakens(model) || model.rim != 0) {
    for (const Index i : std::span(open, count)) write(i, sideband.amplitude<true>(i).value);
  } else {
    for (const Index i : std::span(open, count)) write(i, sideband.amplitude<false>(i).value);
  }
}

// Writes T1 + `gain` T2, times `mask` if there is one.
void mix_sidebands(Plane first, Plane second, std::complex<double> gain, const float* mask,
                   Index size, Plane out) {
  const Complexes factor = splat(gain);
  for (Index i = 0; i < size; i += kLanes) {
    const Complexes sum = multiply_add(factor, load(second, i), load(first, i));
    store(mask != nullptr ? scale(sum, load(mask + i)) : sum, out, i);
  }
}

void blur_plane(Plane plane, Plane scratch, Index size, const Taps& taps, Index stride) {
  blur(plane, scratch, size, taps, stride);
}

std::complex<double> sum_products(Plane a, Plane b, Index size) {
  return inner_product(a, b, size);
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

HWY_EXPORT(write_sideband);
HWY_EXPORT(mix_sidebands);
HWY_EXPORT(blur_plane);
HWY_EXPORT(sum_products);
HWY_EXPORT(divide_and_sum);

class AtOneFrequency final : public OverlapKernels {
 public:
  AtOneFrequency(const Pixels& pixels, const Model& model)
      : canvas_(model.blur != 0 ? std::optional(Canvas(pixels)) : std::nullopt),
        pixels_(canvas_ ? canvas_->cells : pixels, model),
        tiles_(pixels, model),
        used_(canvas_ ? spread_over(*canvas_, Eigen::VectorXd::Ones(std::ssize(pixels.positions)))
                      : Eigen::ArrayXf()),
        taps_(Blur(model.blur).taps),
        model_(model),
        chi_(to_polynomial(model.coefficients)),
        grid_(pixels),
        fft_({{grid_.shape.rows, grid_.shape.columns, grid_.shape.columns},
              {grid_.shape.columns, 1, 1}},
             {}, FftSign::forward, false) {}

  void find_transfer(std::span<const Vector2> frequencies, Absorption absorption,
                     Transfer& result) const override {
    const Index count = std::ssize(frequencies);
    const Index columns = absorption == Absorption::fitted ? 2 * count : count;
    // Gamma + i c (T1 + T2) is (1 + i c) times T1 less a turned T2.
    const std::complex<double> gain(1, columns > count ? 0 : model_.amplitude_contrast);
    result.products.resize(columns, columns);
    result.responses.resize(columns, columns);
    // Near the origin the sidebands cancel, and their sums would leave mostly rounding.
    if (count == 1 && frequencies[0].squaredNorm() > square(pixels_.aperture.width) && !canvas_ &&
        !pixels_.aperture.measured && model_.rim == 0)
      return transfer_alone(frequencies[0], gain, result);
    const bool responds_as_weighed = !canvas_ && gain == 1.0;
    Scratch& own = scratch_for(2 * columns);
    const auto weight = [&](Index i) { return own.columns[kWorkingPlanes + i]; };
    const auto response = [&](Index i) { return own.columns[kWorkingPlanes + columns + i]; };
    const auto mix = HWY_DYNAMIC_DISPATCH(mix_sidebands);
    for (Index member = 0; member < count; ++member) {
      const Plane first = sideband(own, frequencies[member], 0);
      const Plane second = sideband(own, frequencies[member], 1);
      for (Index i = member; i < columns; i += count) {
        const double sign = i < count ? -1 : 1;
        mix(first, second, sign, canvas_ ? used_.data() : nullptr, size(), weight(i));
        if (responds_as_weighed) continue;
        mix(first, second, sign * std::conj(gain) / gain, nullptr, size(), response(i));
        if (canvas_) HWY_DYNAMIC_DISPATCH(blur_plane)
        (response(i), own.columns[2], size(), taps_, canvas_->stride);
      }
    }
    const auto product = HWY_DYNAMIC_DISPATCH(sum_products);
    for (Index a = 0; a < columns; ++a) {
      for (Index b = 0; b < columns; ++b) {
        result.products(a, b) =
            b < a ? std::conj(result.products(b, a)) : product(weight(a), weight(b), size());
        result.responses(a, b) = responds_as_weighed
                                     ? result.products(a, b)
                                     : gain * product(weight(a), response(b), size());
      }
    }
  }

  [[nodiscard]] Eigen::Vector2cd deconvolve(std::span<const std::complex<double>> values,
                                            const Vector2& q, double epsilon) const override {
    Scratch& own = scratch_for(0);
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
      const Plane term = sideband(own, q, side);
      const float* x = transform(
          [&](Index b) {
            const Index cell = canvas_ ? canvas_->places[b] : b;
            return std::complex(term.real[cell], term.imag[cell]);
          },
          2);
      sums[side] =
          HWY_DYNAMIC_DISPATCH(divide_and_sum)(x, measured, cells, static_cast<float>(epsilon));
    }
    return sums;
  }

 private:
  struct Scratch {
    std::vector<Index> open;
    std::vector<std::int32_t> listed;
    Planes columns;
    std::vector<std::complex<float>> planes;
  };

  [[nodiscard]] Index size() const { return pixels_.x.size(); }

  // A finely stepped scan has no aliases, and then no sideband need be stored.
  void transfer_alone(const Vector2& q, std::complex<double> gain, Transfer& result) const {
    const Eigen::Matrix2cd pairs = sum_pairs(tiles_, model_, chi_, q, scratch_.local().listed);
    for (Index a = 0; a < result.products.rows(); ++a) {
      const Eigen::RowVector2cd by_side = pairs.row(0) + (a == 0 ? -1 : 1) * pairs.row(1);
      for (Index b = 0; b < result.products.rows(); ++b) {
        const std::complex<double> second = b == 0 ? -by_side[1] : by_side[1];
        result.products(a, b) = by_side[0] + second;
        result.responses(a, b) = gain * by_side[0] + std::conj(gain) * second;
      }
    }
  }

  // The first planes are the two sidebands, and room for blurring.
  static constexpr Index kWorkingPlanes = 3;

  [[nodiscard]] Scratch& scratch_for(Index columns) const {
    Scratch& own = scratch_.local();
    own.open.resize(size());
    if (own.columns.count() < kWorkingPlanes + columns)
      own.columns = {kWorkingPlanes + columns, size(), canvas_ ? canvas_->stride : 0};
    return own;
  }

  Plane sideband(Scratch& own, const Vector2& q, Index side) const {
    HWY_DYNAMIC_DISPATCH(write_sideband)
    (pixels_, model_, chi_, q, side == 0 ? 1 : -1, own.open.data(), own.columns[side]);
    return own.columns[side];
  }

  std::optional<Canvas> canvas_;  // if the model has a blur
  TurnedPixels pixels_;
  TiledPixels tiles_;
  Eigen::ArrayXf used_;
  Taps taps_;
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
