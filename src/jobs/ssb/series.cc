#include "assay/jobs/ssb.h"
#include "core/reject.h"
#include "io/outputs/outputs.h"

namespace assay::jobs {

Series::Series(SsbJob job, std::span<const std::filesystem::path> inputs,
               const std::filesystem::path& folder)
    : job_(std::move(job)), outputs_(name_results(inputs, folder)) {
  job_.in_series = true;
  if (job_.optics) ssb::reuse_optics(job_.optics->fit, job_.what_to_refit(), job_.search);
  if (inputs.empty()) return;
  io::require_folder_name(folder, ", or --sum");
  std::error_code failure;
  std::filesystem::create_directories(folder, failure);
  if (!std::filesystem::is_directory(folder)) {
    reject("Several scans need a folder for their results, or --sum, and {} is none.",
           folder.string());
  }
}

SsbJob Series::job() const {
  SsbJob next = job_;
  if (found_optics_) next.take_optics_from(*found_optics_);
  return next;
}

bool Series::awaits_optics() const {
  return !job_.optics && !found_optics_ && job_.what_to_refit() != ssb::Refit::full;
}

void Series::note_finished(std::size_t scan, int trusted_order) {
  if (awaits_optics() && trusted_order > 0) found_optics_ = outputs_.at(scan);
}

}  // namespace assay::jobs
