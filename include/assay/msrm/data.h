#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "assay/core/image.h"

namespace assay::msrm {

using Matrix = Image<double>;
using Interval = std::array<double, 2>;
using Flags = std::vector<std::uint8_t>;

inline constexpr Index kMaxFactors = 256;

// One participant's recording of one modality in one run. Copies share the values.
struct Stream {
  std::string participant;
  std::string run;
  std::string modality;
  Index features = 0;
  std::span<const double> times = {};       // seconds
  std::span<const double> values = {};      // time by feature
  std::span<const std::uint8_t> mask = {};  // 1 where observed, else 0; empty means all observed
  std::shared_ptr<const void> owner = {};   // keeps the three alive
  // How messages name a feature, if not by its index.
  std::function<std::string(Index)> describe_feature = {};

  [[nodiscard]] bool observed(Index row, Index feature) const {
    return mask.empty() || mask[row * features + feature] != 0;
  }
};

using Data = std::vector<Stream>;

Stream make_stream(std::string participant, std::string run, std::string modality,
                   std::vector<double> times, Matrix values, Flags mask = {});

// Throws InputError, naming the participant, run and modality at fault.
void validate(const Data& data);

// Throws if some streams of a run have no time in common with the others, as when their clocks
// start apart.
void require_overlap(const Data& data);

// From the first to the last time at which anything was observed, for each run.
std::map<std::string, Interval> run_domains(const Data& data);

// Each feature's mean and population standard deviation over all runs.
struct Scaling {
  std::string participant;
  std::string modality;
  std::vector<double> mean = {};
  std::vector<double> scale = {};
  Flags constant = {};  // such a feature has a scale of 1
};

// A feature that is constant or never observed keeps its scale.
std::vector<Scaling> fit_standardizer(const Data& data);
Data standardize(const Data& data, const std::vector<Scaling>& scalings);

// These change values in place. They take whole rows, each with an entry for every feature.
void standardize(const Scaling& scaling, std::span<double> values);

enum class Dispersion { sd, variance };
// Returns a prediction and its spread to the original units.
void unstandardize(const Scaling& scaling, std::span<double> means, std::span<double> spreads,
                   Dispersion kind);

}  // namespace assay::msrm
