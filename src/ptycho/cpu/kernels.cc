#include "ptycho/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ptycho/cpu/kernels.cc"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "ptycho/cpu/readout-inl.h"
#include "ptycho/cpu/sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ptycho::cpu::HWY_NAMESPACE {

// A product of one factor for each line and one for each lane.
class Ramp {
 public:
  // Along each, the factors are scale * exp(i slope (index - origin)).
  Ramp(float* room, Index side, Pair slopes, Index origin, double scale)
      : factors_(room), side_(side) {
    for (const double slope : slopes) {
      const Complex step = std::polar(1.0, slope);
      Complex factor = std::polar(scale, -slope * static_cast<double>(origin));
      for (Index i = 0; i < side; ++i, factor *= step) {
        room[i] = static_cast<float>(factor.real());
        room[side + i] = static_cast<float>(factor.imag());
      }
      room += 2 * side;
    }
  }

  [[nodiscard]] HWY_INLINE Z at(Spot spot) const {
    const float* line = factors_ + spot.line;
    const float* lane = factors_ + 2 * side_ + spot.lane;
    return times({hn::Set(kTag, line[0]), hn::Set(kTag, line[side_])},
                 {hn::Load(kTag, lane), hn::Load(kTag, lane + side_)});
  }

 private:
  const float* factors_;
  Index side_;
};

// The window's part of a slice.
struct Cut {
  const float* corner;
  Index columns;

  [[nodiscard]] HWY_INLINE Z at(Spot spot) const {
    const float* real = corner + 2 * columns * spot.line + spot.lane;
    return {hn::LoadU(kTag, real), hn::LoadU(kTag, real + columns)};
  }
};

HWY_INLINE void accumulate(V value, V factor, float* sum) {
  hn::StoreU(hn::MulAdd(value, factor, hn::LoadU(kTag, sum)), kTag, sum);
}

// One pattern, forwards and back.
class Passage {
 public:
  Passage(const Staged& staged, const Visit& visit, Scratch& scratch, const Destination& to)
      : staged_(staged),
        specimen_(staged.scene->specimen),
        to_(to),
        side_(staged.transform.side),
        size_(2 * side_ * side_),
        slices_(specimen_.slices()),
        modes_(std::ssize(staged.scene->probes)),
        top_(staged.scene->window.start(visit.place[0])),
        left_(staged.scene->window.start(visit.place[1])),
        turn_(2 * kPi / static_cast<double>(side_)),
        for_real_(scratch.waves.resize(2 * size_ + side_ * kStripRow)),
        for_frequency_(for_real_ + size_),
        strip_(for_frequency_ + size_),
        leaving_(scratch.leaving.resize(modes_ * slices_ * size_)),
        arriving_(scratch.arriving.resize(to.by_propagator ? modes_ * slices_ * size_ : 0)),
        detected_(scratch.detected.resize(modes_ * size_)),
        common_(scratch.common.zeros(to.canvas == nullptr ? 0 : size_)),
        intensity_(scratch.intensity.zeros(side_ * side_)),
        shift_(scratch.ramps.resize(8 * side_), side_,
               {-turn_ * (visit.place[1] - static_cast<double>(left_)),
                -turn_ * (visit.place[0] - static_cast<double>(top_))},
               0, 1 / std::sqrt(static_cast<double>(side_))),
        descan_(scratch.ramps.data() + 4 * side_, side_,
                {turn_ * visit.descan[0], turn_ * visit.descan[1]}, side_ / 2, 1),
        descans_(visit.descan != Pair{}) {}

  void go_forwards() const {
    for (Index mode = 0; mode < modes_; ++mode) {
      enter(mode);
      for (Index slice = 0; slice < slices_; ++slice) {
        if (slice > 0)
          to_.by_propagator ? propagate<true>(mode, slice) : propagate<false>(mode, slice);
        descans_&& slice == slices_ - 1 ? scatter<true>(mode, slice) : scatter<false>(mode, slice);
      }
      leave(mode);
    }
  }

  // The last mode goes first, since its waves are the likeliest to be in a cache.
  void go_back() const {
    for (Index mode = modes_ - 1; mode >= 0; --mode) {
      leave_back(mode);
      for (Index slice = slices_ - 1; slice >= 0; --slice) {
        descans_&& slice == slices_ - 1 ? scatter_back<true>(mode, slice)
                                        : scatter_back<false>(mode, slice);
        if (slice == 0) break;
        to_.by_propagator ? propagate_back<true>(mode, slice) : propagate_back<false>(mode, slice);
      }
      enter_back(mode);
    }
    add_common();
  }

 private:
  template <Span kSpan, typename Change>
  void in_frequency(Change change) const {
    sweep<Space::frequency, kSpan>(staged_.transform, for_frequency_, strip_, for_real_, change);
  }
  template <typename Change>
  void in_real_space(Change change) const {
    sweep<Space::real, Span::whole>(staged_.transform, for_real_, strip_, for_frequency_, change);
  }

  [[nodiscard]] Index layer(Index slice) const { return specimen_.layers.empty() ? 0 : slice; }
  [[nodiscard]] Index saved(Index mode, Index slice) const {
    return to_.canvas == nullptr ? 0 : (mode * slices_ + slice) * size_;
  }
  [[nodiscard]] Cut cut(Index slice) const {
    const auto [rows, columns] = specimen_.phase.shape;
    return {staged_.transmission.data() + 2 * columns * (layer(slice) * rows + top_) + left_,
            columns};
  }
  [[nodiscard]] float per_pixel() const { return 1 / static_cast<float>(side_ * side_); }

  void enter(Index mode) const {
    in_frequency<Span::only_out>(
        [probe = staged_.probes.data() + mode * size_, shift = shift_](Z, Spot spot)
            HWY_ATTR { return times(load(probe + spot.offset), shift.at(spot)); });
  }

  void enter_back(Index mode) const {
    HWY_ALIGN float moments[kStripRow] = {};
    in_frequency<Span::only_in>([probe = staged_.probes.data() + mode * size_,
                                 sum = to_.canvas->by_probe.data() + mode * size_, shift = shift_,
                                 middle = side_ / 2, moments = +moments](Z z, Spot spot) HWY_ATTR {
      const Z slope = times_conjugate(z, shift.at(spot));
      store(add(load(sum + spot.offset), slope), sum + spot.offset);
      const V by_phase = times_conjugate(slope, load(probe + spot.offset)).im;
      accumulate(by_phase, hn::Iota(kTag, static_cast<float>(spot.lane - middle)), moments);
      accumulate(by_phase, all(static_cast<double>(spot.line - middle)), moments + kLanes);
      return z;
    });
    for (Index i = 0; i < kStripRow; ++i) (*to_.by_place)[i / kLanes] -= turn_ * moments[i];
  }

  template <bool kDescan>
  void scatter(Index mode, Index slice) const {
    in_real_space([slice = cut(slice), leaving = leaving_ + saved(mode, slice), descan = descan_](
                      Z z, Spot spot) HWY_ATTR {
      z = times(z, slice.at(spot));
      store(z, leaving + spot.offset);
      return kDescan ? times(z, descan.at(spot)) : z;
    });
  }

  [[nodiscard]] float* on_canvas(Index plane) const {
    Canvas& canvas = *to_.canvas;
    return canvas.planes.data() +
           (plane * canvas.shape.rows + top_ - canvas.top) * canvas.shape.columns + left_ -
           canvas.left;
  }

  template <bool kDescan>
  void scatter_back(Index mode, Index slice) const {
    in_real_space([slice = cut(slice), leaving = leaving_ + saved(mode, slice), descan = descan_,
                   share = static_cast<float>(specimen_.shares[slice]),
                   columns = to_.canvas->shape.columns, common = common_,
                   phase = on_canvas(Canvas::first_phase + layer(slice))](Z z, Spot spot) HWY_ATTR {
      if (kDescan) z = times_conjugate(z, descan.at(spot));
      const Z wave = load(leaving + spot.offset);
      const Z by_exponent = times_conjugate(z, wave);
      store(add_scaled(load(common + spot.offset), {by_exponent.re, norm(wave)},
                       hn::Set(kTag, share)),
            common + spot.offset);
      accumulate(by_exponent.im, all(1), phase + spot.line * columns + spot.lane);
      return times_conjugate(z, slice.at(spot));
    });
  }

  void add_common() const {
    const Index columns = to_.canvas->shape.columns;
    float* amplitude = on_canvas(Canvas::log_amplitude);
    float* light = on_canvas(Canvas::light);
    for (Index slot = 0; slot < side_; ++slot) {
      const Index row = staged_.transform.order[slot] * columns;
      for (Index lane = 0; lane < side_; lane += kLanes) {
        const Z sums = load(common_ + 2 * lane * side_ + slot * kStripRow);
        accumulate(sums.re, all(1), amplitude + row + lane);
        accumulate(sums.im, all(1), light + row + lane);
      }
    }
  }

  template <bool kKeep>
  void propagate(Index mode, Index slice) const {
    in_frequency<Span::whole>(
        [propagator = staged_.propagator.data(),
         arriving = kKeep ? arriving_ + saved(mode, slice) : nullptr](Z z, Spot spot) HWY_ATTR {
          z = times(z, load(propagator + spot.offset));
          if (kKeep) store(z, arriving + spot.offset);
          return z;
        });
  }

  template <bool kKept>
  void propagate_back(Index mode, Index slice) const {
    in_frequency<Span::whole>([propagator = staged_.propagator.data(),
                               arriving = kKept ? arriving_ + saved(mode, slice) : nullptr,
                               sum = to_.canvas->by_propagator.data()](Z z, Spot spot) HWY_ATTR {
      if (kKept)
        accumulate(times_conjugate(z, load(arriving + spot.offset)).im, all(1),
                   sum + spot.offset / 2);
      return times_conjugate(z, load(propagator + spot.offset));
    });
  }

  void leave(Index mode) const {
    in_frequency<Span::only_in>([detected = detected_ + mode * size_, intensity = intensity_,
                                 side = side_, scale = per_pixel()](Z z, Spot spot) HWY_ATTR {
      store(z, detected + spot.offset);
      accumulate(norm(z), hn::Set(kTag, scale), intensity + spot.line * side + spot.lane);
      return z;
    });
  }

  void leave_back(Index mode) const {
    in_frequency<Span::only_out>([detected = detected_ + mode * size_, slopes = intensity_,
                                  side = side_, scale = 2 * per_pixel()](Z, Spot spot) HWY_ATTR {
      const V slope = hn::Load(kTag, slopes + spot.line * side + spot.lane);
      return scaled(load(detected + spot.offset), hn::Mul(slope, hn::Set(kTag, scale)));
    });
  }

  const Staged& staged_;
  const Specimen& specimen_;
  const Destination& to_;
  Index side_;
  Index size_;  // of a wave, in floats
  Index slices_;
  Index modes_;
  Index top_;
  Index left_;
  double turn_;
  float* for_real_;
  float* for_frequency_;
  float* strip_;
  float* leaving_;
  float* arriving_;
  float* detected_;
  float* common_;  // the log amplitude's gradient and the light, which stay aligned until the end
  float* intensity_;
  Ramp shift_;
  Ramp descan_;
  bool descans_;
};

void pass_pattern(const Staged& staged, const Visit& visit, ReadCounts read, Scratch& scratch,
                  const Destination& to) {
  const Passage passage(staged, visit, scratch, to);
  passage.go_forwards();
  const Readout readout(staged, scratch);
  readout.detect(to.pattern);
  *to.loss = readout.compare(visit.frame, read);
  if (to.canvas == nullptr) return;
  readout.go_back(*to.canvas);
  passage.go_back();
}

void transmit_rows(const Specimen& specimen, Index slice, Index first_row, Index rows, float* out) {
  const Index columns = specimen.phase.shape.columns;
  const V share = all(specimen.shares[slice]);
  for (Index row = first_row; row < first_row + rows; ++row, out += 2 * columns) {
    const float* common = &specimen.phase(row, 0);
    const float* losses = &specimen.log_amplitude(row, 0);
    const float* own = specimen.layers.empty() ? nullptr : &specimen.layers[slice](row, 0);
    for (Index i = 0; i < columns; i += kLanes) {
      const V phase = hn::MulAdd(share, hn::LoadU(kTag, common + i),
                                 own == nullptr ? all(0) : hn::LoadU(kTag, own + i));
      const V amplitude = hn::Exp(kTag, hn::Mul(share, hn::LoadU(kTag, losses + i)));
      hn::Store(hn::Mul(amplitude, hn::Cos(kTag, phase)), kTag, out + i);
      hn::Store(hn::Mul(amplitude, hn::Sin(kTag, phase)), kTag, out + columns + i);
    }
  }
}

void add_scaled_rows(const float* from, Index from_stride, float factor, Shape shape, float* to,
                     Index to_stride) {
  for (Index row = 0; row < shape.rows; ++row, from += from_stride, to += to_stride) {
    for (Index i = 0; i < shape.columns; i += kLanes)
      accumulate(hn::LoadU(kTag, from + i), hn::Set(kTag, factor), to + i);
  }
}

Index lanes() { return kLanes; }

}  // namespace assay::ptycho::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::ptycho::cpu {

HWY_EXPORT(pass_pattern);
HWY_EXPORT(transmit_rows);
HWY_EXPORT(add_scaled_rows);
HWY_EXPORT(lanes);

Index count_lanes() { return HWY_DYNAMIC_DISPATCH(lanes)(); }

void transmit(const Specimen& specimen, Index slice, Index first_row, Index rows, float* out) {
  HWY_DYNAMIC_DISPATCH(transmit_rows)(specimen, slice, first_row, rows, out);
}

void pass_through(const Staged& staged, const Visit& visit, ReadCounts read, Scratch& scratch,
                  const Destination& to) {
  HWY_DYNAMIC_DISPATCH(pass_pattern)(staged, visit, read, scratch, to);
}

void add_rows(const float* from, Index from_stride, float factor, Shape shape, float* to,
              Index to_stride) {
  HWY_DYNAMIC_DISPATCH(add_scaled_rows)(from, from_stride, factor, shape, to, to_stride);
}

}  // namespace assay::ptycho::cpu
#endif
