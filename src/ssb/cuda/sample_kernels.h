#pragma once

#include <map>
#include <mutex>
#include <tuple>

#include "gpu/queue.h"
#include "ssb/backend.h"
#include "ssb/cuda/optics.h"

namespace assay::ssb::cuda {

// What one scan's kernels share. Threads take turns at it.
struct Session {
  Session(const gpu::Queue& queue, const Aperture& aperture);

  [[nodiscard]] Probe probe(const Model& model) const;

  Gpu where;
  Aperture aperture;
  gpu::Array<float> measured;
  std::mutex turn;
  std::map<std::tuple<Index, Index, Index>, gpu::Fft> table_ffts;  // by rows, columns and count
};

// Adds those of `pixels` that are `chosen`, or else all, as a model sees them.
void add_pixels(const Pixels& pixels, std::span<const Index> chosen, const Model& model,
                std::vector<Pixel>& list);

std::unique_ptr<SampleKernels> make_sample_kernels(Session& session, const Samples& samples);

}  // namespace assay::ssb::cuda
