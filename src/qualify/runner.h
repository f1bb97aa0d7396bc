#pragma once

#include <functional>
#include <string>

#include "assay/qualify/compare.h"

namespace assay::qualify {

// Runs one side at one size. Every way in which that can go wrong becomes a Failure that names the
// side, or a Cancelled.
class Runner {
 public:
  enum class Role { baseline, candidate };

  // The arguments must outlive it. The sides share `turn`, so that neither inherits buffers that
  // the other has just warmed.
  Runner(const Plan& plan, Role role, Index size, const Clock& clock,
         const std::function<void()>& poll, Index& turn);

  struct Result {
    Times times;  // of one run
    Arrays outputs;
  };
  Result run(Index repeats, bool gated);

  [[nodiscard]] Failure failure(Cause cause, std::string_view what) const;

 private:
  void run_once(Run& run);

  const Plan& plan_;
  Role role_;
  const Side& side_;
  Index size_;
  const Clock& clock_;
  const std::function<void()>& poll_;
  Index& turn_;
};

}  // namespace assay::qualify
