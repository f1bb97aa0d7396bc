#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace assay {

enum class Device { automatic, cpu, cuda, reference };

// Accepts "auto", "cpu", "cuda" and "reference".
Device parse_device(std::string_view name);

// Told the current stage and how much of it is done, from 0 to 1. It runs only on the thread that
// made the call, many times a second. To cancel the call, throw.
using Progress = std::function<void(std::string_view stage, double fraction)>;

// Where and how work runs. Neither `threads` nor `memory_bytes` changes a result's bits.
struct Execution {
  Device device = Device::automatic;
  int threads = 0;                // at most this many; 0 means one for each core
  std::int64_t memory_bytes = 0;  // a job that needs more is refused; 0 means what is free
  Progress progress = {};
};

// How many threads a job would get.
int count_threads(const Execution& execution);

}  // namespace assay
