#pragma once

#include <filesystem>

#include "assay/jobs/handover.h"

namespace assay::jobs {

struct ExportJob {
  std::string to;              // a Tool's name, "hspy" or "mrc"
  std::filesystem::path path;  // a folder for a tool, and otherwise a file
  bool slices = false;         // whether an image is a reconstruction's slices, and not their sum
  bool force = false;          // as in assay/io/save.h
  std::vector<std::filesystem::path> inputs = {};
};

// These return the files that they wrote.
std::vector<std::filesystem::path> export_result(const ssb::Result& result, const ExportJob& job);
std::vector<std::filesystem::path> export_result(const ptycho::Result& result,
                                                 const ExportJob& job);
std::vector<std::filesystem::path> export_result(const std::filesystem::path& result,
                                                 ExportJob job);

}  // namespace assay::jobs
