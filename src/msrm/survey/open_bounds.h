#pragma once

#include <set>
#include <string>
#include <vector>

#include "msrm/survey/lag_judge.h"

namespace assay::msrm {

// The bounds that the user left out. They are written into the responses, and may then grow.
class OpenBounds {
 public:
  // Keeps the bounds where they are, so that the kernels can be moved within them.
  explicit OpenBounds(Responses& responses);

  // Makes them hold every start.
  void include(const std::vector<Kernels>& starts, Responses& responses) const;
  // Lets peaks lie anywhere within `reach_s` of the reference's, and loosens the shapes.
  void loosen(double reach_s, Responses& responses) const;
  // Moves any bound at which `kernel` lies. Returns whether there was one.
  bool widen(const std::string& modality, const Kernel& kernel, Responses& responses) const;

 private:
  std::set<std::pair<std::string, std::string>> open_;  // by modality and parameter
};

inline constexpr int kMostWidenings = 3;

// Starts the learned parameters from these kernels, as far as the bounds allow.
void start_from(const Kernels& kernels, Responses& responses);

// The given kernels, followed by those of `suggested` that are not much the same.
std::vector<Kernels> with_given_start(const Responses& responses, std::vector<Kernels> suggested);

}  // namespace assay::msrm
