#pragma once

#include <array>
#include <compare>
#include <set>
#include <string>
#include <string_view>

#include "assay/msrm/data.h"

// Which streams a prediction may draw on.
namespace assay::msrm {

// A participant's modality that is left out of the data, to be predicted.
struct Target {
  std::string participant;
  std::string modality;

  auto operator<=>(const Target&) const = default;
};

// The predicted participant's own streams, the other participants', or all of them.
enum class DonorSource { within, across, both };

inline constexpr std::array<std::string_view, 3> kDonorSources{"within", "across", "both"};
DonorSource parse_donor_source(std::string_view name);

struct Donors {
  std::set<Target> targets = {};  // none of these is a donor, even for another target
  DonorSource source = DonorSource::both;

  // Whether the source lets one participant inform the prediction for another, or for themselves.
  [[nodiscard]] bool draws_on(const std::string& participant, const std::string& predicted) const;
  [[nodiscard]] bool admits(const std::string& participant, const std::string& modality,
                            const std::string& predicted) const;
  [[nodiscard]] Data choose(Data data, const std::string& predicted) const;
};

}  // namespace assay::msrm
