#pragma once

#include "assay/density/density.h"
#include "core/threads.h"

namespace assay::density {

inline constexpr double kPurityFloor = 0.01;  // δ: keeps the prepared state defined at v = 0

struct Sizes {
  Index batch;
  Index steps;
  Index slots;
  Index levels;

  [[nodiscard]] Extents matrices() const { return {batch, steps, slots, levels, levels, 2}; }
  [[nodiscard]] Extents carry() const { return {batch, slots, levels, levels, 2}; }
  [[nodiscard]] Extents controls() const { return {batch, steps, slots, count_controls(levels)}; }
};

// Each function gets arguments that have been checked.
class Backend {
 public:
  template <typename Arguments>
  using Kernel = void(const Arguments&, const Sizes&, const Threads&) const;

  virtual Kernel<Scan> scan = 0;
  virtual Kernel<ScanBackward> scan_backward = 0;
  virtual Kernel<Project> project = 0;
  virtual Kernel<ProjectBackward> project_backward = 0;
  virtual Kernel<ControlledScan> controlled_scan = 0;
  virtual Kernel<ControlledScanBackward> controlled_scan_backward = 0;
  virtual Kernel<Controller> controller = 0;
  virtual Kernel<ControllerBackward> controller_backward = 0;

 protected:
  ~Backend() = default;
};

const Backend& cpu_backend();
const Backend& cuda_backend();
const Backend& reference_backend();

}  // namespace assay::density
