#include "ssb/cpu/spectrum.h"

#include <algorithm>
#include <cstring>

#include "core/numbers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ssb/cpu/spectrum.cc"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "ssb/cpu/math-inl.h"

// Two real scan rows go through one complex transform. FFTW is twice as quick on contiguous lines
// as on a 2D array, so the transpose between the two directions is done here.
HWY_BEFORE_NAMESPACE();
namespace assay::ssb::cpu::HWY_NAMESPACE {

void join_planes(const float* real, const float* imag, Index count, float* pairs) {
  for (Index i = 0; i < count; i += kLanes) {
    hn::StoreInterleaved2(load(real + i), load(imag + i), kTag, pairs + 2 * i);
  }
}

void split_planes(const float* pairs, Index count, float* real, float* imag) {
  for (Index i = 0; i < count; i += kLanes) {
    Complexes values;
    hn::LoadInterleaved2(kTag, pairs + 2 * i, values.real, values.imag);
    store(values.real, real + i);
    store(values.imag, imag + i);
  }
}

// Turns kStripPairs rows of complex values into an even number of columns.
void transpose_strip(const float* in, Index in_stride, Index columns, float* out,
                     Index out_stride) {
  constexpr Index kColumnsAhead = 16;
  for (Index column = 0; column < columns; column += 2) {
    // Each column goes to a cache line of its own, which no prefetcher foresees.
    if (column + kColumnsAhead < columns) {
      hwy::Prefetch(out + 2 * (column + kColumnsAhead) * out_stride);
      hwy::Prefetch(out + 2 * (column + kColumnsAhead + 1) * out_stride);
    }
#pragma GCC unroll 4
    for (Index row = 0; row < kStripPairs; row += 2) {
      const float* source = in + 2 * (row * in_stride + column);
      float* target = out + 2 * (column * out_stride + row);
#if HWY_TARGET == HWY_SCALAR
      for (Index i = 0; i < 4; ++i) {
        std::memcpy(target + 2 * (i / 2 * out_stride + i % 2),
                    source + 2 * (i % 2 * in_stride + i / 2), 8);
      }
#else
      const hn::Full128<float> d;
      const auto upper = hn::LoadU(d, source);
      const auto lower = hn::LoadU(d, source + 2 * in_stride);
      hn::StoreU(hn::ConcatLowerLower(d, lower, upper), d, target);
      hn::StoreU(hn::ConcatUpperUpper(d, lower, upper), d, target + 2 * out_stride);
#endif
    }
  }
}

// With a = Z(j) and b = Z(-j) for a pair of rows, twice their own transforms are a + conj b and
// (a - conj b) / i.
void separate_rows(const float* a, const float* b, Index pairs, float* rows) {
#if HWY_TARGET == HWY_SCALAR
  for (Index i = 0; i < 2 * pairs; i += 2) {
    rows[2 * i] = a[i] + b[i];
    rows[2 * i + 1] = a[i + 1] - b[i + 1];
    rows[2 * i + 2] = a[i + 1] + b[i + 1];
    rows[2 * i + 3] = b[i] - a[i];
  }
#else
  const hn::Repartition<std::uint64_t, Tag> whole;
  const Floats conjugate = hn::OddEven(splat(-0.0F), splat(0.0F));
  for (Index i = 0; i < 2 * pairs; i += kLanes) {
    const Floats mirrored = hn::Xor(load(b + i), conjugate);
    const Floats even = load(a + i) + mirrored;
    const Floats odd = hn::Xor(hn::Reverse2(kTag, load(a + i) - mirrored), conjugate);
    hn::StoreInterleaved2(hn::BitCast(whole, even), hn::BitCast(whole, odd), whole,
                          reinterpret_cast<std::uint64_t*>(rows + 2 * i));
  }
#endif
}

}  // namespace assay::ssb::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::ssb::cpu {
namespace {

HWY_EXPORT(join_planes);
HWY_EXPORT(split_planes);
HWY_EXPORT(transpose_strip);
HWY_EXPORT(separate_rows);

constexpr Index kLinesAhead = 2;
constexpr Index kMaxResidentBytes = Index{1} << 30;

float* as_floats(std::complex<float>* values) { return reinterpret_cast<float*>(values); }

Index longer_side(Shape shape) { return round_up(std::max(shape.rows, shape.columns), kMaxLanes); }

}  // namespace

Spectrum::Spectrum(Context& context, const CleanScan& scan)
    : scan_(scan),
      shape_(scan.store.scan),
      line_stride_(round_up(shape_.rows, kMaxLanes) + kMaxLanes),
      images_(scan),
      row_fft_(Fft<float>::line(shape_.columns, FftSign::forward)),
      column_fft_(Fft<float>::line(shape_.rows, FftSign::forward)),
      readers_([this] { return Reader(*this); }) {
  const Index per_pixel = 2 * line_stride_ * line_count();
  const Index values = per_pixel * std::ssize(scan.pixels);
  const Index spare = context.memory().spare_bytes() / 4;
  if (values * Index{sizeof(float)} > std::min(kMaxResidentBytes, spare)) return;
  Buffer<float> resident(values);
  reserved_ = context.memory().reserve(values * Index{sizeof(float)});
  scan.for_each_pixel(context, [&](Index pixel) {
    Reader& local = reader();
    local.transform_rows(pixel);
    for (Index column = 0; column < line_count(); ++column) {
      local.transform_column(column, &resident[pixel * per_pixel + 2 * line_stride_ * column]);
    }
  });
  resident_ = std::move(resident);
}

std::vector<double> Spectrum::sum_over(Context& context, std::span<const Index> pixels, Index size,
                                       const AddPixel& add) const {
  const Index count = std::ssize(pixels);
  const Index group = std::clamp<Index>(divide_up(count, 16), 32, 192);
  std::vector<double> sums(size);
  const auto end_of = [&](Index index) { return std::min((index + 1) * group, count); };
  const auto sum_group = [&](Index index) {
    Buffer<float> part(size, 0);
    Reader& local = reader();
    for (Index i = index * group; i < end_of(index); ++i) {
      context.poll(static_cast<double>(i) / static_cast<double>(count));
      local.open(pixels[i]);
      add(i, local, part.data());
    }
    return part;
  };
  scan_.store.in_batches(
      divide_up(count, group),
      [&](Index index, std::vector<Index>& list) {
        if (is_kept()) return;
        for (Index i = index * group; i < end_of(index); ++i) scan_.list_slots(pixels[i], list);
      },
      [&](Index first, Index end) {
        context.fold_in_order(
            end - first, [&](Index index) { return sum_group(first + index); },
            [&](Index, const Buffer<float>& part) {
              for (Index i = 0; i < size; ++i) sums[i] += part[i];
            });
      });
  return sums;
}

void Spectrum::for_each(Context& context, const std::function<void(Index, Reader&)>& use) const {
  const auto open = [&](Index pixel) {
    Reader& local = reader();
    local.open(pixel);
    use(pixel, local);
  };
  if (!is_kept()) return scan_.for_each_pixel(context, open);
  context.for_each(std::ssize(scan_.pixels), open);
}

// The strides are odd multiples of a cache line, so that a column does not fall into one cache set.
Spectrum::Reader::Reader(const Spectrum& spectrum)
    : spectrum_(spectrum),
      pair_stride_(round_up(divide_up(spectrum.shape_.rows, 2), 2 * kStripPairs) + kStripPairs),
      strip_stride_(longer_side(spectrum.shape_) + kStripPairs),
      by_column_(pair_stride_ * round_up(spectrum.shape_.columns, 2), 0),
      strip_(kStripPairs * strip_stride_, 0),
      input_(strip_stride_, 0),
      planes_(2 * (longer_side(spectrum.shape_) + kMaxLanes), 0) {}

void Spectrum::Reader::open(Index pixel) {
  if (!spectrum_.is_kept()) return transform_rows(pixel);
  resident_ = &spectrum_.resident_[pixel * 2 * spectrum_.line_stride_ * spectrum_.line_count()];
}

Line Spectrum::Reader::line(Index column) {
  const Index stride = spectrum_.line_stride_;
  if (resident_ != nullptr) {
    const float* real = resident_ + 2 * column * stride;
    // Callers skip about within a line, which defeats the hardware's prefetcher.
    if (column + kLinesAhead < spectrum_.line_count()) {
      for (Index i = 0; i < 2 * stride; i += 16) hwy::Prefetch(real + 2 * kLinesAhead * stride + i);
    }
    return {real, real + stride};
  }
  transform_column(column, planes_.data());
  return {planes_.data(), planes_.data() + stride};
}

void Spectrum::Reader::transform_rows(Index pixel) {
  const auto [rows, columns] = spectrum_.shape_;
  const DiskPixel& source = spectrum_.scan_.pixels[pixel];
  const auto scale =
      static_cast<float>(0.5 / (spectrum_.scan_.level * static_cast<double>(rows * columns)));
  float* even = planes_.data();
  float* odd = even + longer_side(spectrum_.shape_);
  for (Index first = 0; first < rows; first += 2 * kStripPairs) {
    for (Index row = first; row < std::min(first + 2 * kStripPairs, rows); row += 2) {
      spectrum_.images_.load(source, row, scale, even);
      if (row + 1 < rows) {
        spectrum_.images_.load(source, row + 1, scale, odd);
      } else {
        std::fill_n(odd, columns, 0.0F);
      }
      HWY_DYNAMIC_DISPATCH(join_planes)(even, odd, columns, as_floats(input_.data()));
      spectrum_.row_fft_(input_.data(), &strip_[(row - first) / 2 * strip_stride_]);
    }
    HWY_DYNAMIC_DISPATCH(transpose_strip)
    (as_floats(strip_.data()), strip_stride_, round_up(columns, 2),
     as_floats(&by_column_[first / 2]), pair_stride_);
  }
}

void Spectrum::Reader::transform_column(Index column, float* out) {
  const auto [rows, columns] = spectrum_.shape_;
  const Index stride = spectrum_.line_stride_;
  HWY_DYNAMIC_DISPATCH(separate_rows)
  (as_floats(&by_column_[column * pair_stride_]),
   as_floats(&by_column_[wrap(-column, columns) * pair_stride_]), divide_up(rows, 2),
   as_floats(input_.data()));
  spectrum_.column_fft_(input_.data(), strip_.data());
  HWY_DYNAMIC_DISPATCH(split_planes)(as_floats(strip_.data()), rows, out, out + stride);
  for (Index i = rows; i < stride; ++i) {
    out[i] = out[i - rows];
    out[stride + i] = out[stride + i - rows];
  }
}

}  // namespace assay::ssb::cpu
#endif
