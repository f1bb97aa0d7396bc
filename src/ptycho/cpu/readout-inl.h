// Compiled once for each Highway target.
#if defined(ASSAY_PTYCHO_CPU_READOUT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_PTYCHO_CPU_READOUT_INL_H_
#undef ASSAY_PTYCHO_CPU_READOUT_INL_H_
#else
#define ASSAY_PTYCHO_CPU_READOUT_INL_H_
#endif

#include <hwy/contrib/math/math-inl.h>

#include "ptycho/cpu/butterflies-inl.h"
#include "ptycho/cpu/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ptycho::cpu::HWY_NAMESPACE {

inline void transpose(const float* from, Shape shape, float* to) {
  for (Index row = 0; row < shape.rows; row += kLanes) {
    for (Index column = 0; column < shape.columns; column += kLanes) {
      transpose_square(from + row * shape.columns + column, shape.columns,
                       to + column * shape.rows + row, shape.rows);
    }
  }
}

// From a wave's intensity, which is transposed, to the detector's pixels and the loss, and back.
// Each axis is binned and blurred by adding whole rows.
class Readout {
 public:
  Readout(const Staged& staged, Scratch& scratch)
      : staged_(staged),
        window_(staged.scene->window),
        blur_(staged.scene->blur),
        width_(round_up(window_.detector.columns, kRowUnit)),
        size_(width_ * window_.side),
        intensity_(scratch.intensity.data()),
        by_column_(scratch.readout.resize(4 * size_)),
        upright_(by_column_ + size_),
        pattern_(upright_ + size_),
        counts_(pattern_ + size_) {}

  void detect(Image<float>* copy) const {
    const auto [rows, columns] = window_.detector;
    gather(intensity_, 1, columns, window_.side, by_column_);
    std::fill(by_column_ + columns * window_.side, by_column_ + size_, 0.0F);
    transpose(by_column_, {width_, window_.side}, upright_);
    gather(upright_, 0, rows, width_, pattern_);
    for (Index i = 0; i < rows * width_; i += kLanes) {
      const V sum =
          hn::Add(hn::Load(kTag, pattern_ + i), hn::Load(kTag, staged_.background.data() + i));
      hn::Store(hn::IfThenZeroElse(hn::Lt(sum, all(0)), sum), kTag, pattern_ + i);
    }
    for (Index row = 0; copy != nullptr && row < rows; ++row)
      std::copy_n(pattern_ + row * width_, columns, &(*copy)(row, 0));
  }

  // Leaves the gradient in place of the pattern.
  [[nodiscard]] double compare(Index frame, ReadCounts read) const {
    const Index size = window_.detector.rows * width_;
    if (width_ != window_.detector.columns) std::fill_n(counts_, size, 0.0F);
    read(frame, counts_, width_);
    double loss = 0;
    for (Index first = 0; first < size; first += width_) {
      V sum = all(0);
      for (Index i = first; i < first + width_; i += kLanes) {
        const V floor = hn::Load(kTag, staged_.floor.data() + i);
        const V weight = hn::Load(kTag, staged_.weight.data() + i);
        const V model = hn::Add(hn::Load(kTag, pattern_ + i), floor);
        const V seen = hn::Max(hn::Add(hn::Load(kTag, counts_ + i), floor),
                               hn::Mul(floor, all(Likelihood::kLeastShare)));
        const V ratio = hn::Div(seen, model);
        sum = hn::MulAdd(weight, hn::MulAdd(seen, hn::Log(kTag, ratio), hn::Sub(model, seen)), sum);
        hn::Store(hn::NegMulAdd(weight, ratio, weight), kTag, pattern_ + i);
      }
      loss += hn::GetLane(hn::SumOfLanes(kTag, sum));
    }
    return loss;
  }

  // Leaves the gradient in place of the intensity.
  void go_back(Canvas& canvas) const {
    std::vector<double>& by_blur = canvas.by_blur;
    float* sums = canvas.by_background.data();
    for (Index i = 0; i < window_.detector.rows * width_; i += kLanes)
      hn::Store(hn::Add(hn::Load(kTag, sums + i), hn::Load(kTag, pattern_ + i)), kTag, sums + i);
    scatter(pattern_, 0, window_.detector.rows, width_, upright_, by_blur);
    transpose(upright_, {window_.side, width_}, by_column_);
    scatter(by_column_, 1, window_.detector.columns, window_.side, intensity_, by_blur);
  }

 private:
  // The first frequency that reaches a pixel through a tap.
  [[nodiscard]] Index source(int axis, Index pixel, Index tap) const {
    return window_.corner[axis] + window_.oversampling * (pixel + tap - std::ssize(blur_) / 2);
  }
  [[nodiscard]] Index wrapped(Index row) const {
    return row < 0 ? row + window_.side : row >= window_.side ? row - window_.side : row;
  }

  void gather(const float* from, int axis, Index pixels, Index width, float* to) const {
    std::fill_n(to, pixels * width, 0.0F);
    for (Index tap = 0; tap < std::ssize(blur_); ++tap) {
      const V weight = all(blur_[tap]);
      for (Index part = 0; part < window_.oversampling; ++part) {
        for (Index pixel = 0; pixel < pixels; ++pixel) {
          const float* row = from + wrapped(source(axis, pixel, tap) + part) * width;
          float* sum = to + pixel * width;
          for (Index i = 0; i < width; i += kLanes)
            hn::Store(hn::MulAdd(weight, hn::Load(kTag, row + i), hn::Load(kTag, sum + i)), kTag,
                      sum + i);
        }
      }
    }
  }

  // `values` are what was gathered from, and become their gradient.
  void scatter(const float* slopes, int axis, Index pixels, Index width, float* values,
               std::vector<double>& by_blur) const {
    for (Index tap = 0; tap < std::ssize(blur_); ++tap) {
      V total = all(0);
      for (Index part = 0; part < window_.oversampling; ++part) {
        for (Index pixel = 0; pixel < pixels; ++pixel) {
          const float* row = values + wrapped(source(axis, pixel, tap) + part) * width;
          V sum = all(0);
          for (Index i = 0; i < width; i += kLanes)
            sum = hn::MulAdd(hn::Load(kTag, row + i), hn::Load(kTag, slopes + pixel * width + i),
                             sum);
          total = hn::Add(total, sum);
        }
      }
      by_blur[tap] += hn::GetLane(hn::SumOfLanes(kTag, total));
    }
    std::fill_n(values, window_.side * width, 0.0F);
    for (Index tap = 0; tap < std::ssize(blur_); ++tap) {
      const V weight = all(blur_[tap]);
      for (Index part = 0; part < window_.oversampling; ++part) {
        for (Index pixel = 0; pixel < pixels; ++pixel) {
          float* row = values + wrapped(source(axis, pixel, tap) + part) * width;
          const float* slope = slopes + pixel * width;
          for (Index i = 0; i < width; i += kLanes)
            hn::Store(hn::MulAdd(weight, hn::Load(kTag, slope + i), hn::Load(kTag, row + i)), kTag,
                      row + i);
        }
      }
    }
  }

  const Staged& staged_;
  const Window& window_;
  const std::vector<double>& blur_;
  Index width_;
  Index size_;
  float* intensity_;
  float* by_column_;
  float* upright_;
  float* pattern_;
  float* counts_;
};

}  // namespace assay::ptycho::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
