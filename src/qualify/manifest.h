#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "assay/qualify/plan.h"

namespace assay::qualify {

inline constexpr const char* kWatched = "watched";

void validate(const Plan& plan);

// What a manifest's `digest` should be.
std::string digest_of(const Manifest& manifest);

// "has changed" or "is missing", if the file is not as it was hashed. With `trust_stamp`, a large
// file that the system says was not touched is not read.
std::optional<std::string> change_in(const FileHash& file, bool trust_stamp,
                                     const Progress& progress);

// Sentences that say how the plan, its files and the machine differ from what was frozen.
struct Changes {
  std::vector<std::string> disqualifying;
  std::vector<std::string> watched;
};
Changes find_changes(const Plan& plan, const Manifest& frozen, const Progress& progress);

}  // namespace assay::qualify
