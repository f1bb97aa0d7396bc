#pragma once

#include "assay/jobs/ssb.h"
#include "core/fields.h"

namespace assay::jobs {

// Every option of `assay ssb` that is not about its input, its output or what it prints.
Fields fields_of(SsbJob& job);

// Those of them that are not about the image.
Fields start_fields(SsbJob& job);

// Tells whether a result is still that of these files and this job, whose earlier optics have been
// turned into options. An option at its default adds nothing, so a new one changes no fingerprint.
// `more` are the options of another engine that the job goes on to.
std::string fingerprint(const SsbJob& job, const Frames& frames, const Fields& more = {});

}  // namespace assay::jobs
