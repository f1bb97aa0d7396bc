#pragma once

#include "assay/jobs/ptycho.h"
#include "jobs/ssb/fields.h"
#include "ptycho/fields.h"

namespace assay::jobs {

// Every option of `assay ptycho` that is not about its input, its output or what it prints.
inline Fields fields_of(PtychoJob& job) {
  const About resume{"resume", "Continue the unfinished result that is at the output", "--resume"};
  return join({fields_of(job.options), {declare(job.resume, resume)}, start_fields(job.start)});
}

}  // namespace assay::jobs
