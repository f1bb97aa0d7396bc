#pragma once

#include <functional>
#include <string>
#include <vector>

#include "assay/io/load.h"
#include "assay/jobs/ssb.h"
#include "core/fields.h"

// What `ssb` and `ptycho` have in common: scans go in, and a result comes out for each.
namespace assay::cli {

// One scan's result, as the command tells of it.
struct Told {
  std::string json;
  std::vector<std::pair<std::string, std::string>> rows;
  std::string line;  // in a series
  std::vector<std::string> warnings;
  io::ResultPaths paths;
  std::string ran_on;
  int trusted_order = 0;  // above 0 if its optics may serve the rest of a series
  bool skipped = false;
};

// The options of an engine, which fill `job`, with each image given as the name of a table.
Fields with_images_from_files(Fields of_engine, jobs::SsbJob& job);

// Refuses options that do not go together, and takes the program's own share of the memory.
void settle_options(jobs::SsbJob& job, io::LoadOptions& loading);

struct ScanRequest {
  using Work =
      std::function<Told(const jobs::SsbJob& job, const std::shared_ptr<const Frames>& frames,
                         const std::string& output)>;

  // With the options of the engine, which fill `job`.
  Fields options(Fields of_engine, jobs::SsbJob& job);

  void run(jobs::SsbJob job, const Work& work);

  std::vector<std::string> inputs;
  std::string output;
  std::string dataset;
  io::LoadOptions loading;
  bool sum = false;
  bool json = false;
};

}  // namespace assay::cli
