#pragma once

#include "assay/core/execution.h"
#include "assay/msrm/data.h"

namespace assay::jobs {

double bytes_of(const msrm::Data& data);

// One memory limit for all the stages of a job. What the earlier ones hold is measured.
class Budget {
 public:
  explicit Budget(Execution execution);

  // Refuses the job unless there is room for `bytes` more.
  void require(std::string_view purpose, double bytes) const;

  // For the next stage, with what is left but for the bytes that are `set_aside`. Its progress
  // callback stops a job that outgrows the limit all the same.
  [[nodiscard]] Execution rest(double set_aside = 0) const;

 private:
  [[nodiscard]] double held() const;

  Execution execution_;
  Index limit_;
  Index resident_at_start_;
};

}  // namespace assay::jobs
