#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "assay/io/load.h"
#include "assay/jobs/ssb.h"

// SSB while a scan is recorded, and the page that shows scans and results.
namespace assay::live {

// How scans are read and imaged.
struct Recipe {
  jobs::SsbJob job;
  std::string dataset = {};
  io::LoadOptions loading = {};
};

struct PageOptions {
  int port = 0;  // any free one
  bool opens_browser = true;
};

// These run on the calling thread.
struct Observer {
  std::function<void(const std::string& address)> on_page;
  std::function<void(const std::string& sentence)> on_note;
  std::function<bool()> wants_to_stop;  // asked many times a second
};

struct FrameCounts {
  Index lost = 0;
  Index late = 0;  // after a later frame; they are put in their place
  Index repeated = 0;
  Index malformed = 0;
};

struct Finished {
  std::string input;  // the scan's file, or the stream's address if its frames were not kept
  std::filesystem::path output;
  FrameCounts frames = {};
  std::optional<jobs::SsbOutcome> outcome = {};
  std::string error = {};  // if there is no outcome
};

struct LiveJob {
  std::string source;  // dectris://HOST:PORT, merlin://HOST:PORT, or a folder to watch
  std::filesystem::path folder;
  Recipe recipe;
  std::optional<Index> scans = {};
  std::optional<bool> keep_frames = {};  // by default, those of a Dectris stream
  std::optional<PageOptions> page = PageOptions();
};

// Returns after `job.scans`, or when asked to stop. Whatever has come by then is kept and imaged.
void run(const LiveJob& job, const Observer& observer,
         const std::function<void(const Finished&)>& on_finished);

struct ViewJob {
  std::vector<std::filesystem::path> inputs;  // scans, results and folders of them
  Recipe recipe;
  std::filesystem::path folder = {};  // for what the page saves; by default, beside the input
  PageOptions page = {};
};

// Serves the page until it is asked to stop.
void view(const ViewJob& job, const Observer& observer);

// Plays `frames` as a Dectris detector would, `scans` times, to whoever connects to `address`. A
// rate of 0 is as fast as they are taken. Returns the rate that was reached, in frames a second.
double play(const Frames& frames, const std::string& address, double rate_hz, Index scans,
            const Execution& execution);

}  // namespace assay::live
