#include "ssb/cpu/corrected_sum.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fft.h"
#include "core/numbers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ssb/cpu/corrected_sum.cc"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "ssb/cpu/envelope-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ssb::cpu::HWY_NAMESPACE {
namespace {

constexpr Index kCachedSums = Index{1} << 18;
constexpr Index kLinesOfSumsAhead = 3;

// Positions in a line of sums, in whole vectors.
struct Span {
  Index begin = 0;
  Index end = 0;

  [[nodiscard]] bool empty() const { return begin >= end; }
};

// One sideband of one pixel along one line. With u = k - sign q, u's second part is constant and
// its first is `x` = start + slope * (row frequency).
struct Chord {
  Span span;
  float sign;
  float start;
  float slope;
  float y;
  float y_squared;
  std::array<float, kChiDegree + 1> turns;  // the phase of its term of conj Gamma, in powers of x
  Envelope::AlongLine envelope;             // by the row frequency

  [[nodiscard]] HWY_INLINE Floats turns_at(Floats x) const {
    Floats phase = splat(turns[kChiDegree]);
#pragma GCC unroll 6
    for (int i = kChiDegree - 1; i >= 0; --i) phase = hn::MulAdd(phase, x, splat(turns[i]));
    return fraction(phase);
  }
};

struct Polar {
  Floats turns;
  Floats amplitude;
};

// The usual cases have quicker loops of their own.
enum class Loop { unit, overlap, spread_overlap, general };

Loop choose_loop(const Aperture& aperture, const Model& model, Weight weight) {
  if (aperture.measured || model.depth != 0) return Loop::general;
  if (weight == Weight::overlap) return model.spread == 0 ? Loop::overlap : Loop::spread_overlap;
  return weight == Weight::unit_overlap && model.spread == 0 ? Loop::unit : Loop::general;
}

class PixelSummer {
 public:
  PixelSummer(const Geometry& geometry, const FineLines& lines, const Polynomial& chi,
              const Model& model, Weight weight, Index pixel)
      : aperture_(geometry.pixels.aperture, model.detector_to_scan()),
        geometry_(geometry),
        model_(model),
        weight_(weight),
        loop_(choose_loop(geometry.pixels.aperture, model, weight)),
        lines_(lines),
        turns_(chi * (0.5 / kPi)),
        k_(model.detector_to_scan() * geometry.pixels.positions[pixel]),
        outer_(geometry.pixels.aperture.reach()),
        amplitude_(geometry.pixels.aperture(geometry.pixels.positions[pixel])),
        rows_per_radius_(1 / lines.step) {
    for (int i = kChiDegree; i >= 0; --i) own_turns_ = own_turns_ * k_[0] + in_y(i, k_[1]);
    if (weight == Weight::parallax) slope_ = gradient_at(turns_, k_);
  }

  void add(Spectrum::Reader& reader, float* sums) const {
    Index loaded = -1;
    Line line{};
    const Index count = std::ssize(lines_.entries);
    const bool past_cache = 2 * lines_.width * count > kCachedSums;
    for (Index entry = 0; entry < count; ++entry) {
      const auto [column, fine] = lines_.entries[entry];
      float* out = sums + 2 * lines_.width * entry;
      if (past_cache && entry + kLinesOfSumsAhead < count)
        prefetch_sums(entry + kLinesOfSumsAhead, sums);
      if (weight_ == Weight::parallax || weight_ == Weight::moment) {
        if (std::exchange(loaded, column) != column) line = reader.line(column);
        add_ramp(fine, line, out);
        continue;
      }
      Chord behind;
      Chord ahead;
      const bool behind_open = trace(fine, 1, behind);
      const bool ahead_open = trace(fine, -1, ahead);
      if (!behind_open && !ahead_open) continue;
      if (std::exchange(loaded, column) != column) line = reader.line(column);
      const Span both{std::max(behind.span.begin, ahead.span.begin),
                      std::min(behind.span.end, ahead.span.end)};
      if (!both.empty()) add_both(behind, ahead, both, line, out);
      for (const Chord* chord : {&behind, &ahead}) {
        if (both.empty()) {
          add_one(*chord, chord->span, line, out);
        } else {
          add_one(*chord, {chord->span.begin, both.begin}, line, out);
          add_one(*chord, {both.end, chord->span.end}, line, out);
        }
      }
    }
  }

 private:
  // The coefficient of x^i at a given y.
  [[nodiscard]] HWY_INLINE double in_y(int i, double y) const {
    double sum = turns_(i, kChiDegree - i);
#pragma GCC unroll 6
    for (int j = kChiDegree - i - 1; j >= 0; --j) sum = sum * y + turns_(i, j);
    return sum;
  }

  // Where a sideband is open, along the line through u = (x, y).
  [[nodiscard]] HWY_INLINE Span span_at(double x, double y, double sign) const {
    if (std::abs(y) >= outer_) return {};
    const double half = std::sqrt(square(outer_) - square(y));
    const auto reach = static_cast<double>(lines_.reach);
    const double first = std::max(std::ceil((sign * x - half) * rows_per_radius_), -reach);
    const double last = std::min(std::floor((sign * x + half) * rows_per_radius_), reach);
    if (first > last) return {};
    return {(static_cast<Index>(first) + lines_.origin) & -kLanes,
            (static_cast<Index>(last) + lines_.origin + kLanes) & -kLanes};
  }

  // Each chord starts somewhere new, so the hardware's prefetcher would always be late.
  HWY_INLINE void prefetch_sums(Index entry, const float* sums) const {
    const float* line = sums + 2 * lines_.width * entry;
    const auto [column, fine] = lines_.entries[entry];
    for (const double sign : {1.0, -1.0}) {
      const Vector2 u = k_ - sign * static_cast<double>(fine) * lines_.across;
      const auto [begin, end] = span_at(u[0], u[1], sign);
      for (Index i = begin; i < std::min(end, begin + 8 * kMaxLanes); i += kMaxLanes) {
        hwy::Prefetch(line + i);
        hwy::Prefetch(line + lines_.width + i);
      }
    }
  }

  HWY_INLINE bool trace(Index fine, double sign, Chord& chord) const {
    const Vector2 q = static_cast<double>(fine) * lines_.across;
    const double x = k_[0] - sign * q[0];
    const double y = k_[1] - sign * q[1];
    chord.span = span_at(x, y, sign);
    if (chord.span.empty()) return false;
    chord.sign = static_cast<float>(sign);
    chord.start = static_cast<float>(x);
    chord.slope = static_cast<float>(-sign * lines_.step);
    chord.y = static_cast<float>(y);
    chord.y_squared = static_cast<float>(square(y));
    const double constant = sign * (in_y(0, y) - own_turns_);
    chord.turns[0] = static_cast<float>(constant - std::nearbyint(constant));
#pragma GCC unroll 6
    for (int i = 1; i <= kChiDegree; ++i) chord.turns[i] = static_cast<float>(sign * in_y(i, y));
    if (loop_ >= Loop::spread_overlap) chord.envelope = {model_, k_, q, sign, lines_.step};
    return true;
  }

  // Adds G times the correction over `span`; G repeats with the scan's period. The correction is a
  // long chain of dependent steps, so each pass of the loop takes three vectors a third of the way.
  template <typename First, typename Second, typename Third>
  HWY_INLINE void add_span(Span span, Line line, float* HWY_RESTRICT out, const First& first,
                           const Second& second, const Third& third) const {
    const Index period = geometry_.scan.rows;
    const Index advance = kLanes < period ? kLanes : kLanes % period;
    const Index width = lines_.width;
    Index alias = span.begin - lines_.origin;
    while (alias < 0) alias += period;
    while (alias >= period) alias -= period;
    const auto add = [&](Index i, Complexes correction) HWY_ATTR {
      const Complexes sum = multiply_add({load(line.real + alias), load(line.imag + alias)},
                                         correction, {load(out + i), load(out + width + i)});
      store(sum.real, out + i);
      store(sum.imag, out + width + i);
      alias += advance;
      alias -= alias >= period ? period : 0;
    };

    const Floats step = splat(static_cast<float>(kLanes));
    Floats frequency = hn::Iota(kTag, 0) + splat(static_cast<float>(span.begin - lines_.origin));
    Complexes late = second(first(frequency));
    Index i = span.begin;
    if (i + kLanes < span.end) {
      frequency = frequency + step;
      auto early = first(frequency);
      for (; i + 2 * kLanes < span.end; i += kLanes) {
        add(i, third(late));
        late = second(early);
        frequency = frequency + step;
        early = first(frequency);
      }
      add(i, third(late));
      late = second(early);
      i += kLanes;
    }
    add(i, third(late));
  }

  // With one sideband open, the correction is a pure phase until |Gamma| falls below its floor in
  // the last thousandth of a pixel. That is so thin that it is linear in |u|^2.
  HWY_INLINE void add_one(const Chord& source, Span span, Line line, float* out) const {
    if (span.empty()) return;
    if (loop_ != Loop::unit) return add_others<1>({source}, span, line, out);
    Chord chord = source;
    chord.turns[0] += chord.sign < 0 ? 0.5F : 0.0F;
    const Floats room = splat(square(outer_) - chord.y_squared);
    const Floats fade =
        splat(amplitude_ / (2 * outer_ * geometry_.pixels.aperture.width * kSmallestOverlap));
    add_span(
        span, line, out,
        [&](Floats frequency) HWY_ATTR {
          const Floats x = hn::MulAdd(frequency, splat(chord.slope), splat(chord.start));
          return Polar{chord.turns_at(x), clamp_to_unit(hn::NegMulAdd(x, x, room) * fade)};
        },
        [](Polar term) HWY_ATTR { return scale(phasor(term.turns), term.amplitude); },
        [](Complexes correction) HWY_ATTR { return correction; });
  }

  HWY_INLINE void add_both(const Chord& behind, const Chord& ahead, Span span, Line line,
                           float* out) const {
    if (loop_ != Loop::unit) return add_others<2>({behind, ahead}, span, line, out);
    const Floats floor = splat(square(kSmallestOverlap / amplitude_));
    const auto term = [&](const Chord& chord, Floats frequency) HWY_ATTR {
      const Floats x = hn::MulAdd(frequency, splat(chord.slope), splat(chord.start));
      return Polar{chord.turns_at(x),
                   aperture_.soft_edge(hn::Sqrt(hn::MulAdd(x, x, splat(chord.y_squared))))};
    };
    add_span(
        span, line, out,
        [&](Floats frequency)
            HWY_ATTR { return std::pair(term(behind, frequency), term(ahead, frequency)); },
        [](const std::pair<Polar, Polar>& terms) HWY_ATTR {
          const Complexes plus = scale(phasor(terms.first.turns), terms.first.amplitude);
          const Complexes minus = scale(phasor(terms.second.turns), terms.second.amplitude);
          return Complexes{plus.real - minus.real, plus.imag - minus.imag};
        },
        [&](Complexes gamma)
            HWY_ATTR { return scale(gamma, splat(1.0F) / hn::Sqrt(hn::Max(norm(gamma), floor))); });
  }

  template <std::size_t kCount>
  HWY_NOINLINE void add_others(const std::array<Chord, kCount>& chords, Span span, Line line,
                               float* out) const {
    if (loop_ == Loop::overlap) return add_weighted<Loop::overlap>(chords, span, line, out);
    if (loop_ == Loop::spread_overlap)
      return add_weighted<Loop::spread_overlap>(chords, span, line, out);
    add_weighted<Loop::general>(chords, span, line, out);
  }

  template <Loop kLoop>
  [[nodiscard]] HWY_INLINE Floats amplitude_at(const Chord& chord, Floats frequency,
                                               Floats x) const {
    if constexpr (kLoop == Loop::general) {
      const Floats opening = aperture_(x, splat(chord.y));
      return Envelope::weakens(model_) ? opening * chord.envelope(frequency).value : opening;
    }
    const Floats opening = aperture_.soft_edge_by_square(hn::MulAdd(x, x, splat(chord.y_squared)));
    if constexpr (kLoop == Loop::overlap) return opening;
    return opening * Envelope::coherence(chord.envelope.lever(frequency), spread_);
  }

  // Any weight made of the sidebands, weakened or not.
  template <Loop kLoop, std::size_t kCount>
  HWY_INLINE void add_weighted(const std::array<Chord, kCount> chords, Span span, Line line,
                               float* out) const {
    using Terms = std::array<Polar, kCount>;
    const bool unit = kLoop == Loop::general && weight_ == Weight::unit_overlap;
    std::array<float, kCount> gains{};
    for (std::size_t i = 0; i < kCount; ++i) {
      gains[i] =
          static_cast<float>(amplitude_) * (weight_ == Weight::absorption ? 1 : chords[i].sign);
    }
    add_span(
        span, line, out,
        [&](Floats frequency) HWY_ATTR {
          Terms terms;
#pragma GCC unroll 2
          for (std::size_t i = 0; i < kCount; ++i) {
            const Chord& chord = chords[i];
            const Floats x = hn::MulAdd(frequency, splat(chord.slope), splat(chord.start));
            terms[i] = {chord.turns_at(x),
                        splat(gains[i]) * amplitude_at<kLoop>(chord, frequency, x)};
          }
          if (kCount == 1 && unit) {
            terms[0].amplitude = hn::Clamp(terms[0].amplitude * splat(1 / kSmallestOverlap),
                                           splat(-1.0F), splat(1.0F));
          }
          return terms;
        },
        [](const Terms& terms) HWY_ATTR {
          const Complexes first = scale(phasor(terms[0].turns), terms[0].amplitude);
          if (kCount == 1) return first;
          const Complexes second = scale(phasor(terms.back().turns), terms.back().amplitude);
          return Complexes{first.real + second.real, first.imag + second.imag};
        },
        [&](Complexes gamma) HWY_ATTR {
          if (kCount == 1 || !unit) return gamma;
          const Floats floor = splat(square(kSmallestOverlap));
          return scale(gamma, splat(1.0F) / hn::Sqrt(hn::Max(norm(gamma), floor)));
        });
  }

  // The weights that depend on q only through one inner product.
  HWY_NOINLINE void add_ramp(Index fine, Line line, float* out) const {
    Vector2 along = k_;
    if (weight_ == Weight::parallax) along = -slope_;
    const double start = along.dot(lines_.across) * static_cast<double>(fine);
    const double rate = along[0] * lines_.step;
    const auto ramp = [&](double from) HWY_ATTR {
      return [=](Floats frequency)
                 HWY_ATTR { return hn::MulAdd(frequency, splat(rate), splat(from)); };
    };
    const auto as_it_is = [](Complexes weight) HWY_ATTR { return weight; };
    const Span all{0, lines_.width};
    if (weight_ == Weight::moment) {
      const auto real = [](Floats value) HWY_ATTR { return Complexes{value, hn::Zero(kTag)}; };
      return add_span(all, line, out, ramp(start), real, as_it_is);
    }
    const auto turned = [](Floats turns) HWY_ATTR { return phasor(fraction(turns)); };
    add_span(all, line, out, ramp(start - std::nearbyint(start)), turned, as_it_is);
  }

  Opening aperture_;
  const Geometry& geometry_;
  const Model& model_;
  Weight weight_;
  Loop loop_;
  float spread_ = static_cast<float>(model_.spread);
  const FineLines& lines_;
  Polynomial turns_;
  Vector2 k_;
  double outer_;  // the radius at which the aperture closes
  double amplitude_;
  double rows_per_radius_;
  double own_turns_ = 0;
  Vector2 slope_ = Vector2::Zero();  // of chi at k, in turns
};

}  // namespace

void add_pixel(const Geometry& geometry, const FineLines& lines, const Polynomial& chi,
               const Model& model, Weight weight, Index pixel, Spectrum::Reader& reader,
               float* sums) {
  PixelSummer(geometry, lines, chi, model, weight, pixel).add(reader, sums);
}

// Adds the argument of each of `size` values to `sums`, and its square `size` further on.
void add_arguments(const float* wave, Index size, float* sums) {
  for (Index i = 0; i < size; i += kLanes) {
    Complexes value;
    hn::LoadInterleaved2(kTag, wave + 2 * i, value.real, value.imag);
    const Floats acute = hn::Atan(kTag, value.imag / hn::Max(hn::Abs(value.real), splat(1e-20F)));
    const Floats phase = hn::IfThenElse(hn::Lt(value.real, hn::Zero(kTag)),
                                        hn::CopySign(splat(kPi), value.imag) - acute, acute);
    store(load(sums + i) + phase, sums + i);
    store(hn::MulAdd(phase, phase, load(sums + size + i)), sums + size + i);
  }
}

}  // namespace assay::ssb::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::ssb::cpu {
namespace {

HWY_EXPORT(add_pixel);
HWY_EXPORT(add_arguments);

Index highest_frequency(const Geometry& geometry, int axis, Index fine_length) {
  const double passed = geometry.pixels.aperture.passband() * geometry.bins_per_radius(axis);
  return std::min(fine_length / 2, static_cast<Index>(passed));
}

// Spreads the summed lines, and their mirror images, over a grid of zeros.
template <typename Real>
void unfold(const Real* sums, const FineLines& lines, const Geometry& geometry, Weight weight,
            Shape shape, std::complex<Real>* grid) {
  const auto put = [&](Index row, Index column, std::complex<Real> value) {
    if (2 * row == shape.rows || 2 * column == shape.columns) return;  // Nyquist is negative
    grid[(row < 0 ? row + shape.rows : row) * shape.columns +
         (column < 0 ? column + shape.columns : column)] = value;
  };
  const Real mirror = weight == Weight::absorption || weight == Weight::parallax ? 1 : -1;
  const Real* line = sums + lines.origin;
  for (const auto& [column, fine] : lines.entries) {
    for (Index row = -lines.reach; row <= lines.reach; ++row) {
      if (column == 0 && row % geometry.scan.rows == 0) continue;
      const Vector2 q = geometry.frequency(point(row, fine));
      if (q.squaredNorm() >= square(geometry.pixels.aperture.passband())) continue;
      const std::complex<Real> value(line[row], line[lines.width + row]);
      put(row, fine, value);
      if (fine != 0) put(-row, -fine, mirror * std::conj(value));
    }
    line += 2 * lines.width;
  }
}

}  // namespace

FineLines::FineLines(const Geometry& geometry, Index factor)
    : turn(-std::atan2(geometry.frequency_steps(1, 0), geometry.frequency_steps(0, 0))),
      step(geometry.frequency_steps.col(0).norm()),
      across(Model{.rotation = turn}.detector_to_scan() * geometry.frequency_steps.col(1)),
      reach(highest_frequency(geometry, 0, factor * geometry.scan.rows)),
      origin(round_up(reach, kMaxLanes)),
      width(origin + round_up(reach + 1, kMaxLanes)) {
  const Index period = geometry.scan.columns;
  const Index highest = highest_frequency(geometry, 1, factor * period);
  for (Index column = 0; 2 * column <= period; ++column) {
    const bool own_mirror = 2 * column % period == 0;
    const Index lowest = own_mirror ? column : column - (highest + column) / period * period;
    for (Index fine = lowest; fine <= highest; fine += period) entries.push_back({column, fine});
  }
}

Image<std::complex<double>> corrected_sum(Context& context, const Spectrum& spectrum,
                                          const Geometry& geometry, const Model& model,
                                          Index factor, std::span<const Index> pixels,
                                          Weight weight) {
  const FineLines lines(geometry, factor);
  const Model turned = model.turned(lines.turn);
  const Polynomial chi = to_polynomial(turned.coefficients);
  const Index size = 2 * lines.width * std::ssize(lines.entries);
  const double share = 1 / static_cast<double>(pixels.size());
  std::vector<double> sums =
      spectrum.sum_over(context, pixels, size, [&](Index i, Spectrum::Reader& reader, float* part) {
        HWY_DYNAMIC_DISPATCH(add_pixel)
        (geometry, lines, chi, turned, weight, pixels[i], reader, part);
      });
  for (double& sum : sums) sum *= share;
  Image<std::complex<double>> full({factor * geometry.scan.rows, factor * geometry.scan.columns});
  unfold(sums.data(), lines, geometry, weight, full.shape, full.values.data());
  return full;
}

PhaseMoments phase_moments(Context& context, const Spectrum& spectrum, const Geometry& geometry,
                           const Model& model, Index factor) {
  const FineLines lines(geometry, factor);
  const Model turned = model.turned(lines.turn);
  const Polynomial chi = to_polynomial(turned.coefficients);
  const Shape shape{factor * geometry.scan.rows, factor * geometry.scan.columns};
  const Index padded = round_up(shape.size(), kMaxLanes);
  const auto fft = Fft<float>::plane(shape, shape.columns, FftSign::backward);
  const PerThread<std::vector<float>> own_lines;
  const PerThread<std::vector<std::complex<float>>> own_wave;
  const std::vector<Index> pixels = geometry.all_pixels();
  const std::vector<double> sums = spectrum.sum_over(
      context, pixels, 2 * padded, [&](Index i, Spectrum::Reader& reader, float* part) {
        std::vector<float>& corrected = own_lines.local();
        std::vector<std::complex<float>>& wave = own_wave.local();
        corrected.assign(2 * lines.width * lines.entries.size(), 0);
        wave.assign(padded, 0);
        HWY_DYNAMIC_DISPATCH(add_pixel)
        (geometry, lines, chi, turned, Weight::unit_overlap, i, reader, corrected.data());
        unfold(corrected.data(), lines, geometry, Weight::unit_overlap, shape, wave.data());
        wave[0] = 1;
        fft(wave.data());
        HWY_DYNAMIC_DISPATCH(add_arguments)(reinterpret_cast<float*>(wave.data()), padded, part);
      });
  PhaseMoments moments{Image<double>(shape), Image<double>(shape)};
  for (Index i = 0; i < shape.size(); ++i) {
    moments.mean.values[i] = sums[i] / static_cast<double>(pixels.size());
    moments.mean_square.values[i] = sums[padded + i] / static_cast<double>(pixels.size());
  }
  return moments;
}

}  // namespace assay::ssb::cpu
#endif
