#include "ssb/cpu/pair_sums.h"

#include <algorithm>
#include <tuple>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ssb/cpu/pair_sums.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "ssb/cpu/envelope-inl.h"
#include "ssb/cpu/planes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ssb::cpu::HWY_NAMESPACE {
namespace {

template <bool kWeakened>
class PairSummer {
 public:
  PairSummer(const TiledPixels& tiles, const Model& model, const Vector2& q, std::int32_t* listed)
      : tiles_(tiles),
        pixels_(tiles.pixels),
        aperture_(pixels_.aperture, pixels_.to_scan),
        envelopes_{Envelope::OverPixels(model, q, 1), Envelope::OverPixels(model, q, -1)},
        q_(q),
        reach_(pixels_.aperture.reach()),
        listed_(listed) {}

  HWY_INLINE Eigen::Matrix2cd sum(const Polynomial& chi) const {
    const std::complex<double> mixed = q_.squaredNorm() < square(reach_) ? cross(chi) : 0;
    return Eigen::Matrix2cd{{power<0>(), mixed}, {std::conj(mixed), power<1>()}};
  }

 private:
  template <int kSide>
  [[nodiscard]] HWY_INLINE Floats squared_distance(Floats x, Floats y) const {
    constexpr double kSign = kSide == 0 ? 1 : -1;
    return norm({x - splat(kSign * q_[0]), y - splat(kSign * q_[1])});
  }

  // Whether the middles of the tiles from `i` on lie within `limit` of a sideband's.
  template <int kSide>
  [[nodiscard]] HWY_INLINE auto is_within(Index i, Floats limit) const {
    return hn::Lt(squared_distance<kSide>(load(&tiles_.x[i]), load(&tiles_.y[i])),
                  limit * hn::Abs(limit));
  }

  template <int kSide>
  [[nodiscard]] HWY_INLINE auto is_open(Index i) const {
    return is_within<kSide>(i, splat(reach_) + load(&tiles_.radius[i]));
  }

  template <int kSide>
  [[nodiscard]] HWY_INLINE Floats amplitude(Index i) const {
    const Floats x = load(&pixels_.x[i]);
    const Floats y = load(&pixels_.y[i]);
    const Floats sharp =
        load(&pixels_.amplitude[i]) * aperture_.soft_edge_by_square(squared_distance<kSide>(x, y));
    return kWeakened ? sharp * envelopes_[kSide](x, y).value : sharp;
  }

  // Calls use(i) for each vector of pixels in the tiles that `choose` picks.
  template <typename Choose, typename Use>
  HWY_INLINE void for_chosen(const Choose& choose, const Use& use) const {
    const hn::RebindToSigned<Tag> whole;
    std::size_t count = 0;
    for (Index i = 0; i < tiles_.x.size(); i += kLanes) {
      count += hn::CompressStore(hn::Iota(whole, static_cast<std::int32_t>(i)),
                                 hn::RebindMask(whole, choose(i)), whole, listed_ + count);
    }
    for (const Index tile : std::span(listed_, count)) {
      for (Index i = 0; i < kMaxLanes; i += kLanes) use(tile * kMaxLanes + i);
    }
  }

  template <int kSide>
  [[nodiscard]] HWY_INLINE double power() const {
    Floats sum = hn::Zero(kTag);
    const Floats plateau = splat(reach_ - pixels_.aperture.width);
    for_chosen(
        [&](Index i) HWY_ATTR {
          if constexpr (kWeakened) return is_open<kSide>(i);
          const auto inside = is_within<kSide>(i, plateau - load(&tiles_.radius[i]));
          sum = sum + hn::IfThenElseZero(inside, load(&tiles_.power[i]));
          return hn::AndNot(inside, is_open<kSide>(i));
        },
        [&](Index i) HWY_ATTR {
          const Floats value = amplitude<kSide>(i);
          sum = hn::MulAdd(value, value, sum);
        });
    return sum_lanes(sum);
  }

  // Only where both sidebands are open does any phase matter.
  [[nodiscard]] HWY_INLINE std::complex<double> cross(const Polynomial& chi) const {
    const PhaseInTurns apart(sideband_phase(chi, q_, 1) - sideband_phase(chi, q_, -1));
    Complexes sum{hn::Zero(kTag), hn::Zero(kTag)};
    for_chosen([&](Index i) HWY_ATTR { return hn::And(is_open<0>(i), is_open<1>(i)); },
               [&](Index i) HWY_ATTR {
                 const Floats turns = fraction_at(apart, load(&pixels_.x[i]), load(&pixels_.y[i]));
                 sum = plus(sum, scale(phasor(turns), amplitude<0>(i) * amplitude<1>(i)));
               });
    return sum_lanes(sum);
  }

  const TiledPixels& tiles_;
  const TurnedPixels& pixels_;
  Opening aperture_;
  std::array<Envelope::OverPixels, 2> envelopes_;
  Vector2 q_;
  double reach_;
  std::int32_t* listed_;
};

}  // namespace

Eigen::Matrix2cd sum_tiled_pairs(const TiledPixels& tiles, const Model& model,
                                 const Polynomial& chi, const Vector2& q, std::int32_t* listed) {
  return Envelope::weakens(model) ? PairSummer<true>(tiles, model, q, listed).sum(chi)
                                  : PairSummer<false>(tiles, model, q, listed).sum(chi);
}

}  // namespace assay::ssb::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::ssb::cpu {
namespace {

HWY_EXPORT(sum_tiled_pairs);

// Bands of four rows, to and fro.
Pixels in_tile_order(const Pixels& pixels) {
  std::vector<std::tuple<Index, Index, Index>> keys;
  for (Index i = 0; i < std::ssize(pixels.positions); ++i) {
    const Index band = pixels.cell(i)[0] >> 2;
    keys.emplace_back(band, band % 2 == 0 ? pixels.cell(i)[1] : -pixels.cell(i)[1], i);
  }
  std::ranges::sort(keys);
  Pixels sorted{{}, pixels.aperture};
  for (const auto& key : keys) sorted.positions.push_back(pixels.positions[std::get<2>(key)]);
  return sorted;
}

}  // namespace

TiledPixels::TiledPixels(const Pixels& given, const Model& model)
    : pixels(in_tile_order(given), model) {
  constexpr float kFarAway = 100;
  const Index count = pixels.x.size() / kMaxLanes;
  x = y = Eigen::ArrayXf::Constant(round_up(count, kMaxLanes), kFarAway);
  radius = power = Eigen::ArrayXf::Zero(x.size());
  for (Index tile = 0; tile < count; ++tile) {
    const auto own = [&](const Eigen::ArrayXf& values) {
      return values.segment<kMaxLanes>(tile * kMaxLanes);
    };
    x[tile] = own(pixels.x).mean();
    y[tile] = own(pixels.y).mean();
    radius[tile] = std::sqrt(
        ((own(pixels.x) - x[tile]).square() + (own(pixels.y) - y[tile]).square()).maxCoeff());
    power[tile] = own(pixels.amplitude).square().sum();
  }
}

Eigen::Matrix2cd sum_pairs(const TiledPixels& tiles, const Model& model, const Polynomial& chi,
                           const Vector2& q, std::vector<std::int32_t>& listed) {
  listed.resize(tiles.x.size() + kMaxLanes);
  return HWY_DYNAMIC_DISPATCH(sum_tiled_pairs)(tiles, model, chi, q, listed.data());
}

}  // namespace assay::ssb::cpu
#endif
