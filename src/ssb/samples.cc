#include "ssb/samples.h"

#include <algorithm>

namespace assay::ssb {

double reach_of(const Samples& samples) {
  double reach = 0;
  for (const Sample& sample : samples.list) reach = std::max(reach, sample.frequency.norm());
  return reach;
}

Samples alternate(const Samples& samples, std::size_t first) {
  Samples half = samples.emptied();
  for (std::size_t i = first; i < samples.list.size(); i += 2) half.list.push_back(samples.list[i]);
  return half;
}

Samples strained(Samples samples, const Model& model) {
  for (Sample& sample : samples.list) sample.frequency = model.strain() * sample.frequency;
  return samples;
}

Samples leading(Samples samples, Index count) {
  samples.list.resize(std::min(count, std::ssize(samples.list)));
  return samples;
}

Samples interior(const Samples& samples) {
  Samples inner{{{}, samples.pixels.aperture}, {}};
  std::vector<Index> kept;
  for (Index i = 0; i < std::ssize(samples.pixels.positions); ++i) {
    if (samples.pixels.near_rim(i)) continue;
    kept.push_back(i);
    inner.pixels.positions.push_back(samples.pixels.positions[i]);
  }
  if (kept.empty()) return inner;
  for (const Sample& sample : samples.list) {
    auto values = std::make_shared<Eigen::VectorXcd>((*sample.values)(kept));
    values->array() -= values->mean();
    inner.list.push_back({sample.frequency, values, values->squaredNorm()});
  }
  return inner;
}

}  // namespace assay::ssb
