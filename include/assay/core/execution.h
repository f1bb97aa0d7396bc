#pragma once

#include <functional>
#include <string_view>

#include "assay/core/image.h"

namespace assay {

enum class Device { automatic, cpu, cuda, reference };

// Accepts "auto", "cpu", "cuda" and "reference".
Device parse_device(std::string_view name);
std::string_view name_of(Device device);

// Told the current stage and how much of it is done, from 0 to 1. It runs only on the thread that
// made the call, many times a second. To cancel the call, throw.
using Progress = std::function<void(std::string_view stage, double fraction)>;

// The caller's own threads. density and ple use them in place of oneTBB's, since two pools that
// take turns at short kernels spin on each other's cores. `run` must call work(data) on at least
// one thread and at most `threads`, and return when all have.
struct Pool {
  void (*run)(void* context, int threads, void (*work)(void*), void* data) = nullptr;
  void* context = nullptr;
};

// Where Device::cuda runs. density and ple then take tensors in that GPU's memory, and return
// without waiting for the stream.
struct Gpu {
  int index = -1;          // the calling thread's current one
  void* stream = nullptr;  // a cudaStream_t
};

// Where and how work runs. Neither `threads` nor `memory_bytes` changes a result's bits.
struct Execution {
  Device device = Device::automatic;
  int threads = 0;         // at most this many; 0 means one for each core
  Index memory_bytes = 0;  // a job that needs more is refused; 0 means what is free
  Progress progress = {};
  Pool pool = {};
  Gpu gpu = {};
};

// How many threads a job would get.
int count_threads(const Execution& execution);

}  // namespace assay
