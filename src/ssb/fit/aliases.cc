#include "ssb/fit/aliases.h"

#include <algorithm>
#include <vector>

#include "ssb/fit/frequencies.h"

namespace assay::ssb {
namespace {

constexpr Index kMaxFolds = 8;  // each way, along each axis
constexpr double kLeastAliasGain = 2;
constexpr double kLeastOverNoise = 15;  // noise gets there once in three million tries

}  // namespace

bool unfold_aliases(const Backend& backend, const Geometry& geometry, const Model& model,
                    double noise_floor, Samples& samples) {
  const std::vector<Sample> original = samples.list;
  std::vector<double> to_beat;
  bool moved = false;
  Samples shifted{samples.pixels, {}};
  const Eigen::Matrix2d strain = model.strain();
  for (Index row = -kMaxFolds; row <= kMaxFolds; ++row) {
    for (Index column = -kMaxFolds; column <= kMaxFolds; ++column) {
      if (row == 0 && column == 0) continue;
      const Vector2 fold =
          geometry.frequency(point(row * geometry.scan.rows, column * geometry.scan.columns));
      shifted.list.clear();
      std::vector<std::size_t> owners;
      for (std::size_t i = 0; i < original.size(); ++i) {
        const Vector2 frequency = original[i].frequency + fold;
        if ((strain * frequency).norm() >= kPassband) continue;
        shifted.list.emplace_back(original[i]).frequency = frequency;
        owners.push_back(i);
      }
      if (owners.empty()) continue;
      if (to_beat.empty()) {
        for (const double own :
             backend.prepare(strained(samples, model))->agreement(model).by_sample) {
          to_beat.push_back(std::max(kLeastAliasGain * own, kLeastOverNoise * noise_floor));
        }
      }
      const std::vector<double> scores =
          backend.prepare(strained(shifted, model))->agreement(model).by_sample;
      for (std::size_t i = 0; i < owners.size(); ++i) {
        if (scores[i] <= to_beat[owners[i]]) continue;
        to_beat[owners[i]] = scores[i];
        samples.list[owners[i]] = shifted.list[i];
        moved = true;
      }
    }
  }
  return moved;
}

}  // namespace assay::ssb
