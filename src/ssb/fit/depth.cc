#include "ssb/fit/depth.h"

#include <algorithm>
#include <vector>

#include "ssb/fit/checks.h"

namespace assay::ssb {
namespace {

constexpr double kTiltPitch_mrad = 10;
constexpr Index kTiltPitches = 2;
constexpr double kLargestTilt_mrad = 100;
// At a high dose, a thin specimen's multiple scattering alone gains a little.
constexpr double kLeastDepthGain = 2e-3;

}  // namespace

Solution search_depth(const Refiner& few, const Refiner& all, const Solution& thin,
                      const Units& units) {
  Solution best = thin;
  for (const double depth_nm : {4, 12, 30}) {
    std::vector<Model> cells;
    for (Index row = -kTiltPitches; row <= kTiltPitches; ++row) {
      for (Index column = -kTiltPitches; column <= kTiltPitches; ++column) {
        Model& cell = cells.emplace_back(thin.model);
        cell.depth = depth_nm * units.radians_per_nm(1);
        cell.tilt = point(row, column) * kTiltPitch_mrad / units.semiangle_mrad();
      }
    }
    const std::vector<Agreement> scores = few.kernels().agreements(cells);
    const Solution refined = all.refine(
        cells[std::ranges::max_element(scores, {}, &Agreement::total) - scores.begin()], 1);
    if (refined.agreement > best.agreement) best = refined;
  }
  return best;
}

bool depth_is_real(const Solution& thick, const Solution& thin, double noise_floor,
                   const Units& units) {
  const double gain = thick.agreement - thin.agreement;
  return gain > kLeastDepthGain * thin.agreement && gain_is_significant(gain, 3, noise_floor) &&
         thick.model.tilt.norm() * units.semiangle_mrad() <= kLargestTilt_mrad;
}

}  // namespace assay::ssb
