#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "assay/core/image.h"

// A tree-structured Parzen estimator on the unit cube, with each coordinate modelled alone. Its
// densities are those of Optuna 4.9.0's default sampler.
namespace assay::ssb {

// Gaussians, each cut off at 0 and 1.
struct Mixture {
  std::vector<double> weights;  // they sum to 1
  std::vector<double> means;
  std::vector<double> deviations;
};

// Row i of the result is the log density of mixture i at row i of `points`.
using LogDensities = Image<double>(std::span<const Mixture> mixtures, const Image<double>& points);
namespace reference {
LogDensities log_densities;
}
namespace cpu {
LogDensities log_densities;
}

class Tpe {
 public:
  Tpe(Index dimensions, std::uint64_t seed, LogDensities* densities)
      : dimensions_(dimensions), random_(seed), densities_(densities) {}

  std::vector<double> propose();
  void record(std::vector<double> point, double score);  // higher is better

  // For each coordinate, the density of the good trials; then for each, that of the rest.
  [[nodiscard]] std::vector<Mixture> mixtures() const;

 private:
  double draw(const Mixture& mixture);

  Index dimensions_;
  std::mt19937_64 random_;
  LogDensities* densities_;
  std::vector<std::vector<double>> points_;
  std::vector<double> scores_;
};

}  // namespace assay::ssb
