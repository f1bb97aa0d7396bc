#pragma once

#include <functional>
#include <span>

#include "gpu/queue.h"
#include "ssb/cuda/corrected_sum.h"
#include "ssb/stem.h"
#include "stem/store/store_kernels.h"

namespace assay::ssb::cuda {

// The half spectrum of every disk pixel. It stays on the GPU if there is room. Otherwise it is made
// again for each use, a group of pixels at a time, which gives the same bits.
class Spectrum {
 public:
  Spectrum(Context& context, const gpu::Queue& queue, const CleanScan& scan);

  // Calls `use` for successive runs of `pixels`. What it puts on the queue may read that run.
  using Use = std::function<void(const Spectra&)>;
  void visit(const gpu::Queue& queue, std::span<const Index> pixels, const Use& use) const;

 private:
  void stream(const gpu::Queue& queue, std::span<const Index> pixels, const Use& use) const;

  Context& context_;
  const CleanScan& scan_;
  ScanImages images_;
  Index group_;
  gpu::Fft fft_;
  std::shared_ptr<float> staging_;  // pinned, for two groups
  MemoryLedger::Reservation reserved_;
  gpu::Array<Complex> resident_;
};

}  // namespace assay::ssb::cuda
