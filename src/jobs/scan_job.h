#pragma once

#include "assay/jobs/ssb.h"

// What the jobs on a scan have in common.
namespace assay::jobs {

// With its earlier optics turned into options.
SsbJob complete(const SsbJob& job, const FramesInfo& source);

// The files that must not be overwritten.
std::vector<std::filesystem::path> inputs_of(const SsbJob& job, const FramesInfo& source);

// Refuses to replace the result of `earlier` with that of `source`, if it is another scan that
// still exists.
void keep_other_scans_result(const std::filesystem::path& output, const FramesInfo& earlier,
                             const FramesInfo& source);

// Where no disk is found, the error names a picture of the mean pattern that is left beside `png`.
ssb::SSB read_scan(const SsbJob& job, const std::shared_ptr<const Frames>& frames,
                   std::filesystem::path png);

}  // namespace assay::jobs
