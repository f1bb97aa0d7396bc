#include "ptycho/track.h"

#include <algorithm>
#include <numeric>

#include "core/numbers.h"
#include "ptycho/reshape.h"

namespace assay::ptycho {

double Score::loss() const {
  const double mean =
      std::accumulate(losses.begin(), losses.end(), 0.0) / static_cast<double>(losses.size());
  return std::isnan(mean) ? INFINITY : mean;
}

double Score::scale() const {
  constexpr double kFaintest = 0.005;
  return std::clamp(flat_loss - loss(), kFaintest * loss(), loss());
}

bool Score::surely_beats(const Score& other) const {
  constexpr double kSigmas = 3;
  const double mean = other.loss() - loss();
  if (std::isinf(mean) || losses.size() < 2) return mean > 0;
  const auto count = static_cast<double>(losses.size());
  double squares = 0;
  for (std::size_t i = 0; i < losses.size(); ++i)
    squares += square(other.losses[i] - losses[i] - mean);
  return mean > kSigmas * std::sqrt(squares / (count * (count - 1)));
}

void Track::set_slices(Index slices) {
  score.is_stale = score.is_stale || slices != estimate.specimen.slices();
  reslice(slices, estimate);
}

}  // namespace assay::ptycho
