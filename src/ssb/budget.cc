#include "ssb/budget.h"

#include <algorithm>

#include "core/context.h"
#include "gpu/queue.h"
#include "stem/calibration/given.h"

namespace assay::ssb {
namespace {

// Each thread transforms one pixel's image at a time.
Index transform_bytes(Shape scan, int threads) { return 8 * scan.size() * threads; }

}  // namespace

Index ranking_bytes(Shape scan, int threads) {
  // Seven sums over the half spectrum, in double precision and twice for each thread in single.
  return (40 + 32 * Index{threads}) * scan.size() + transform_bytes(scan, threads);
}

Index search_bytes(Shape scan, Index pixels, Index bins, Index samples, int threads) {
  const Index drawing = 16 * pixels * (bins + samples) + 48 * scan.size();
  // The samples, their copies for the kernels, and each thread's tables and scores.
  const Index fitting = 44 * pixels * samples + 640 * pixels * threads;
  return std::max(drawing, fitting) + transform_bytes(scan, threads);
}

Index image_bytes(int factor, Method method, Shape scan, int threads) {
  // Two halves' spectra, a half-plane in double precision, and each thread's partial sums.
  Index per_pixel = 2 * 16 + 8 + 8 * Index{threads};
  if (method == Method::mean_phase) per_pixel += 20 * Index{threads};
  if (method == Method::phase) per_pixel += 8;
  if (method == Method::complex || method == Method::wdd) per_pixel += 48;
  return (per_pixel * factor * factor + 16) * scan.size() + transform_bytes(scan, threads);
}

Execution affordable_execution(const FramesInfo& source, const Settings& settings) {
  Execution execution = settings.execution;
  if (execution.device == Device::cuda) gpu::Queue{execution.gpu};  // or throws
  const Shape scan = stem::given_calibration(source, settings).scan_shape;
  const Shape detector = source.binned(settings.bin).detector_shape;
  const Context all(execution);
  const Index each = std::max(1536 * detector.size(), 112 * scan.size());
  execution.threads =
      static_cast<int>(std::clamp<Index>(all.memory_limit() / 4 / each, 1, all.threads()));
  return execution;
}

}  // namespace assay::ssb
