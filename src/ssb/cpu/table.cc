#include <algorithm>
#include <cmath>

#include "core/fft.h"
#include "ssb/cpu/sample_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ssb/cpu/table.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "ssb/cpu/sideband-inl.h"

// With u = k - sign q/2, both sidebands cover the same lens, and the added aberrations multiply
// both by exp(-2i u.M q). So N over the whole table is one small 2D FFT of the two sidebands,
// binned on a grid whose axes lie along q and across it.
HWY_BEFORE_NAMESPACE();
namespace assay::ssb::cpu::HWY_NAMESPACE {
namespace {

using Complex = std::complex<float>;

// Four bins to the shortest period that the table reads.
constexpr Index kOversampling = 4;

class TableMaker {
 public:
  TableMaker(const TurnedPixels& pixels, const Model& base, const TableGrid& grid)
      : pixels_(pixels),
        base_(base),
        chi_(to_polynomial(base.coefficients)),
        has_base_(!base.coefficients.isZero(0)),
        grid_(grid),
        fft_{fast_fft_length(kOversampling * grid.across),
             fast_fft_length(kOversampling * grid.along)},
        stride_(fft_.rows + 2),
        across_(Fft<float>::line(fft_.rows, FftSign::forward)),
        along_(Fft<float>::line(fft_.columns, FftSign::forward)),
        bins_(fft_.columns * stride_, 0),
        halfway_(fft_.columns * stride_, 0),
        line_(2 * fft_.columns),
        open_(pixels.x.size() / kLanes),
        terms_(4 * pixels.x.size()),
        cells_(pixels.x.size()),
        values_(2 * pixels.x.size()) {}

  Image<float> make(const PackedSample& sample) {
    const Vector2& q = sample.frequency;
    // Half the lens's width, in bins along q. Lenses too wide for the FFT wrap round it.
    const double lens = std::max(0.0, pixels_.aperture.reach() - q.norm() / 2);
    const Index reach = static_cast<Index>(bins_per_radius(fft_.columns) * q.norm() * lens) + 2;
    const Index used = std::min(2 * reach + 1, fft_.columns);
    std::fill_n(terms_.data(), 4 * pixels_.x.size(), 0.0F);
    bin_sideband(sample, 1, reach, terms_.data());
    bin_sideband(sample, -1, reach, terms_.data() + 2 * pixels_.x.size());
    for (Index i = 0; i < used; ++i) across_(&bins_[i * stride_], &halfway_[i * stride_]);
    std::fill_n(bins_.data(), used * stride_, Complex());

    const std::vector<float> weights = inverse_norms(q);
    Image<float> table(grid_.shape());
    Complex* transformed = line_.data() + fft_.columns;
    std::fill_n(line_.data(), fft_.columns, Complex());
    for (Index v = -grid_.across; v <= grid_.across; ++v) {
      const Index source = wrap(v, fft_.rows);
      for (Index i = 0; i < used; ++i) line_[i] = halfway_[i * stride_ + source];
      along_(line_.data(), transformed);
      float* row = &table(v + grid_.across, 0);
      weigh(transformed + fft_.columns - grid_.along, weights.data(), grid_.along, row);
      weigh(transformed, weights.data() + grid_.along, grid_.along + 1, row + grid_.along);
    }
    return table;
  }

 private:
  [[nodiscard]] double bins_per_radius(Index length) const {
    return grid_.pitch * static_cast<double>(length) / kPi;
  }

  static void weigh(const Complex* HWY_RESTRICT in, const float* HWY_RESTRICT weights, Index count,
                    float* HWY_RESTRICT out) {
    for (Index i = 0; i < count; ++i)
      out[i] = (square(in[i].real()) + square(in[i].imag())) * weights[i];
  }

  // The nearest bin, moved into 0..length-1. Moving every bin alike changes only N's phase.
  static HWY_INLINE Floats nearest_bin(Floats position, Index length) {
    const Floats period = splat(static_cast<float>(length));
    const Floats bin = hn::Round(position);
    return hn::NegMulAdd(hn::Floor((bin + splat(0.5F)) * splat(1 / static_cast<double>(length))),
                         period, bin);
  }

  void bin_sideband(const PackedSample& sample, double sign, Index reach, float* terms) {
    const Vector2& q = sample.frequency;
    const Vector2 along = q * bins_per_radius(fft_.columns);
    const Vector2 across = Vector2(-q[1], q[0]) * bins_per_radius(fft_.rows);
    const Floats offset = splat(static_cast<double>(reach) - sign * along.dot(q) / 2);
    const PhaseInTurns phase(has_base_ ? sideband_phase(chi_, q, sign) : chi_);
    const Sideband sideband(pixels_, base_, phase, q, sign);
    const Index count = list_open_vectors(pixels_, sign * q, open_.data());
    for (Index n = 0; n < count; ++n) {
      const Index i = open_[n];
      const Floats x = load(&pixels_.x[i]);
      const Floats y = load(&pixels_.y[i]);
      const Floats amplitude = sideband.amplitude<false>(i).value;
      const Complexes term =
          has_base_ ? scale(sideband.unit(i), amplitude) : Complexes{amplitude, hn::Zero(kTag)};
      store(term.real, terms + i);
      store(term.imag, terms + pixels_.x.size() + i);
      const Complexes value = multiply({load(&sample.real[i]), load(&sample.imag[i])}, term);
      hn::StoreInterleaved2(value.real, value.imag, kTag, &values_[2 * n * kLanes]);

      const Floats t = hn::MulAdd(x, splat(along[0]), hn::MulAdd(y, splat(along[1]), offset));
      const Floats v = hn::MulAdd(x, splat(across[0]), y * splat(across[1]));
      const Floats cell = hn::MulAdd(nearest_bin(t, fft_.columns),
                                     splat(static_cast<float>(stride_)), nearest_bin(v, fft_.rows));
      hn::StoreU(hn::NearestInt(cell), hn::RebindToSigned<Tag>(), &cells_[n * kLanes]);
    }
    for (Index i = 0; i < count * kLanes; ++i)
      bins_[cells_[i]] += Complex(values_[2 * i], values_[2 * i + 1]);
  }

  // 1 / D along the table. The sidebands' cross term turns by 2 pitch |q|^2 from cell to cell.
  [[nodiscard]] std::vector<float> inverse_norms(const Vector2& q) const {
    const Index size = pixels_.x.size();
    Floats powers = hn::Zero(kTag);
    Complexes cross{hn::Zero(kTag), hn::Zero(kTag)};
    for (Index i = 0; i < size; i += kLanes) {
      const Complexes behind{load(&terms_[i]), load(&terms_[size + i])};
      const Complexes ahead{load(&terms_[2 * size + i]), hn::Neg(load(&terms_[3 * size + i]))};
      powers = powers + (norm(behind) + norm(ahead));
      cross = multiply_add(behind, ahead, cross);
    }
    const double total = sum_lanes(powers);
    const double angle = 2 * grid_.pitch * q.squaredNorm();
    const auto step = std::polar(1.0, angle);
    auto mixed = std::complex(sum_lanes(cross.real), sum_lanes(cross.imag)) *
                 std::polar(2.0, -angle * static_cast<double>(grid_.along));
    std::vector<float> weights(grid_.shape().columns);
    for (float& weight : weights) {
      // Binning keeps the sidebands from cancelling fully, and a small D would magnify the rest.
      const double norm = std::max(total + mixed.real(), 0.01 * total);
      weight = norm < kSmallestNorm ? 0 : static_cast<float>(1 / norm);
      mixed *= step;
    }
    return weights;
  }

  const TurnedPixels& pixels_;
  const Model& base_;
  Polynomial chi_;
  bool has_base_;
  TableGrid grid_;
  Shape fft_;  // lengths across and along
  Index stride_;
  Fft<float> across_;
  Fft<float> along_;
  Buffer<Complex> bins_;  // by bin along q, then across it
  Buffer<Complex> halfway_;
  Buffer<Complex> line_;
  Buffer<Index> open_;
  Buffer<float> terms_;  // each sideband's part of conj Gamma, by pixel
  Buffer<std::int32_t> cells_;
  Buffer<float> values_;
};

}  // namespace

std::vector<Image<float>> make_each_table(const TurnedPixels& pixels,
                                          std::span<const PackedSample> samples, const Model& base,
                                          const TableGrid& grid) {
  TableMaker maker(pixels, base, grid);
  std::vector<Image<float>> tables;
  for (const PackedSample& sample : samples) tables.push_back(maker.make(sample));
  return tables;
}

}  // namespace assay::ssb::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::ssb::cpu {

HWY_EXPORT(make_each_table);

std::vector<Image<float>> make_tables(const TurnedPixels& pixels,
                                      std::span<const PackedSample> samples, const Model& base,
                                      const TableGrid& grid) {
  return HWY_DYNAMIC_DISPATCH(make_each_table)(pixels, samples, base, grid);
}

}  // namespace assay::ssb::cpu
#endif
