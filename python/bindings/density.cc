#include "assay/density/density.h"

#include <nanobind/stl/string_view.h>

#include "shared.h"
#include "tensors.h"

namespace assay::python {
namespace {

namespace engine = assay::density;

// One call: its tensors, and where it runs.
class Call : public Tensors {
 public:
  Call(std::string_view device, int threads)
      : execution_{parse_device(device), threads, 0, answer_signals()} {}

  template <typename Arguments>
  void run(void (*kernel)(const Arguments&, const Execution&), const Arguments& arguments) const {
    const nb::gil_scoped_release unlocked;
    kernel(arguments, execution_);
  }

 private:
  Execution execution_;
};

// Python passes the tensors by name, and leaves out those that are absent.
template <typename Body>
void bind(nb::module_& module, const char* name, Body body) {
  module.def(name, [body](std::string_view device, int threads, const nb::kwargs& given) {
    Call call(device, threads);
    const auto in = [&](const char* key) { return call.in(key, given.get(key, nb::none())); };
    const auto out = [&](const char* key) { return call.out(key, given.get(key, nb::none())); };
    body(call, in, out, given.get("hermitian", nb::none()).is(nb::bool_(true)));
  });
}

}  // namespace

NB_MODULE(_density, module) {
  bind(module, "scan", [](Call& call, auto in, auto out, bool hermitian) {
    call.run(engine::scan,
             {in("a"), in("c"), in("carry"), out("states"), out("carry_out"), hermitian});
  });
  bind(module, "scan_backward", [](Call& call, auto in, auto out, bool hermitian) {
    call.run(engine::scan_backward,
             {in("a"), in("carry"), in("states"), in("grad_states"), in("grad_carry_out"),
              out("grad_a"), out("grad_c"), out("grad_carry"), hermitian});
  });
  bind(module, "project", [](Call& call, auto in, auto out, bool) {
    call.run(engine::project, {in("features"), in("weight"), in("bias"), out("controls")});
  });
  bind(module, "project_backward", [](Call& call, auto in, auto out, bool) {
    call.run(engine::project_backward,
             {in("features"), in("weight"), in("grad_controls"), out("grad_features"),
              out("grad_weight"), out("grad_bias")});
  });
  bind(module, "controlled_scan", [](Call& call, auto in, auto out, bool) {
    call.run(engine::controlled_scan,
             {in("controls"), in("carry"), out("states"), out("carry_out")});
  });
  bind(module, "controlled_scan_backward", [](Call& call, auto in, auto out, bool) {
    call.run(engine::controlled_scan_backward,
             {in("controls"), in("carry"), in("states"), in("grad_states"), in("grad_carry_out"),
              out("grad_controls"), out("grad_carry")});
  });
  bind(module, "controller", [](Call& call, auto in, auto out, bool) {
    call.run(engine::controller, {in("controls"), out("a"), out("c")});
  });
  bind(module, "controller_backward", [](Call& call, auto in, auto out, bool) {
    call.run(engine::controller_backward,
             {in("controls"), in("grad_a"), in("grad_c"), out("grad_controls")});
  });
}

}  // namespace assay::python
