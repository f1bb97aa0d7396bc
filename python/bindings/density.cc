#include "assay/density/density.h"

#include "kernel_call.h"

namespace assay::python {

NB_MODULE(_density, module) {
  namespace engine = assay::density;
  using Call = KernelCall&;
  bind_kernel(module, "scan", [](Call x) {
    x.run(engine::scan, engine::Scan{x.in("a"), x.in("c"), x.in("carry"), x.out("states"),
                                     x.out("carry_out"), x.flag("hermitian")});
  });
  bind_kernel(module, "scan_backward", [](Call x) {
    x.run(engine::scan_backward,
          engine::ScanBackward{x.in("a"), x.in("carry"), x.in("states"), x.in("grad_states"),
                               x.in("grad_carry_out"), x.out("grad_a"), x.out("grad_c"),
                               x.out("grad_carry"), x.flag("hermitian")});
  });
  bind_kernel(module, "project", [](Call x) {
    x.run(engine::project,
          engine::Project{x.in("features"), x.in("weight"), x.in("bias"), x.out("controls")});
  });
  bind_kernel(module, "project_backward", [](Call x) {
    x.run(
        engine::project_backward,
        engine::ProjectBackward{x.in("features"), x.in("weight"), x.in("grad_controls"),
                                x.out("grad_features"), x.out("grad_weight"), x.out("grad_bias")});
  });
  bind_kernel(module, "controlled_scan", [](Call x) {
    x.run(engine::controlled_scan, engine::ControlledScan{x.in("controls"), x.in("carry"),
                                                          x.out("states"), x.out("carry_out")});
  });
  bind_kernel(module, "controlled_scan_backward", [](Call x) {
    x.run(engine::controlled_scan_backward,
          engine::ControlledScanBackward{x.in("controls"), x.in("carry"), x.in("states"),
                                         x.in("grad_states"), x.in("grad_carry_out"),
                                         x.out("grad_controls"), x.out("grad_carry")});
  });
  bind_kernel(module, "controller", [](Call x) {
    x.run(engine::controller, engine::Controller{x.in("controls"), x.out("a"), x.out("c")});
  });
  bind_kernel(module, "controller_backward", [](Call x) {
    x.run(engine::controller_backward,
          engine::ControllerBackward{x.in("controls"), x.in("grad_a"), x.in("grad_c"),
                                     x.out("grad_controls")});
  });
}

}  // namespace assay::python
