#include "assay/density/density.h"

#include "core/reject.h"
#include "core/tensor_checks.h"
#include "density/backend.h"
#include "gpu/queue.h"

namespace assay::density {
namespace {

constexpr int kBatchAxis = 1;
constexpr int kBatchAndStepAxes = 2;

// The sizes and types that a call's first tensor sets for the others.
struct Call {
  Sizes sizes;
  ElementType stored;  // of features, weights and controls

  [[nodiscard]] ElementType state() const {
    return stored == ElementType::float64 ? ElementType::float64 : ElementType::float32;
  }

  void reads_matrices(std::string_view name, const Tensor& tensor) const {
    require_tensor(name, tensor, state(), sizes.matrices(), kBatchAndStepAxes);
  }
  void writes_matrices(std::string_view name, const Tensor& tensor) const {
    require_tensor(name, tensor, state(), sizes.matrices());
  }

  template <typename Forward>
  void check_states(const Forward& x) const {
    allow_tensor("carry", x.carry, state(), sizes.carry(), kBatchAxis);
    writes_matrices("states", x.states);
    allow_tensor("carry_out", x.carry_out, state(), sizes.carry());
  }

  template <typename Backward>
  void check_cotangents(const Backward& x) const {
    allow_tensor("carry", x.carry, state(), sizes.carry(), kBatchAxis);
    reads_matrices("states", x.states);
    if (x.grad_states) reads_matrices("grad_states", x.grad_states);
    allow_tensor("grad_carry_out", x.grad_carry_out, state(), sizes.carry(), kBatchAxis);
    allow_tensor("grad_carry", x.grad_carry, state(), sizes.carry());
  }
};

bool is_exact(const Tensor& tensor, const Execution& execution) {
  return tensor.type == ElementType::float64 && execution.device == Device::reference;
}

void require_storage(std::string_view name, const Tensor& tensor, const Execution& execution) {
  if (is_exact(tensor, execution)) return;
  require_type(name, tensor, {ElementType::float32, ElementType::float16, ElementType::bfloat16});
}

Call of_matrices(const Tensor& a, const Execution& execution) {
  require_rank("a", a, 6, "[B, T, G, N, N, 2]");
  if (!is_exact(a, execution)) require_type("a", a, {ElementType::float32});
  const Index levels = a.shape[3];
  if (levels < 2 || levels > 4) reject("a must hold matrices of 2, 3 or 4 rows, not {}.", levels);
  const Call call{{a.shape[0], a.shape[1], a.shape[2], levels}, a.type};
  call.reads_matrices("a", a);
  return call;
}

Call of_controls(std::string_view name, const Tensor& controls, int free_axes,
                 const Execution& execution) {
  require_rank(name, controls, 4, "[B, T, G, P]");
  require_storage(name, controls, execution);
  require_tensor(name, controls, controls.type, controls.shape, free_axes);
  const Extents& shape = controls.shape;
  for (const Index levels : {2, 3, 4}) {
    if (shape[3] != count_controls(levels)) continue;
    return {{shape[0], shape[1], shape[2], levels}, controls.type};
  }
  reject("{} must have 8, 15 or 24 entries for each slot, not {}.", name, shape[3]);
}

Call of_projection(const Tensor& features, const Tensor& weight, std::string_view name,
                   const Tensor& controls, int free_axes, const Execution& execution) {
  require_rank("features", features, 3, "[B, T, F]");
  require_storage("features", features, execution);
  require_tensor("features", features, features.type, features.shape, kBatchAndStepAxes);
  require_type(name, controls, {features.type});
  const Call call = of_controls(name, controls, free_axes, execution);
  const Extents& shape = controls.shape;
  require_tensor(name, controls, call.stored,
                 {features.shape[0], features.shape[1], shape[2], shape[3]}, free_axes);
  require_tensor("weight", weight, call.stored, {shape[2] * shape[3], features.shape[2]}, 1);
  return call;
}

template <typename Arguments>
void run(Backend::Kernel<Arguments> Backend::*kernel, const Arguments& arguments, const Call& call,
         const Execution& execution, std::initializer_list<Footprint> outputs,
         std::initializer_list<Footprint> inputs) {
  require_apart(outputs, inputs);
  const Backend* backend =
      execution.device == Device::reference ? &reference_backend() : &cpu_backend();
  if (execution.device == Device::cuda) {
    const gpu::Queue queue(execution.gpu);
    queue.require_reachable(inputs);
    queue.require_reachable(outputs);
    backend = &cuda_backend();
  }
  (backend->*kernel)(arguments, call.sizes, Threads(execution, "density"));
}

}  // namespace

void scan(const Scan& x, const Execution& execution) {
  const Call call = of_matrices(x.a, execution);
  call.reads_matrices("c", x.c);
  call.check_states(x);
  run(&Backend::scan, x, call, execution, {{"states", x.states}, {"carry_out", x.carry_out}},
      {{"a", x.a}, {"c", x.c}, {"carry", x.carry}});
}

void scan_backward(const ScanBackward& x, const Execution& execution) {
  const Call call = of_matrices(x.a, execution);
  call.check_cotangents(x);
  call.writes_matrices("grad_a", x.grad_a);
  call.writes_matrices("grad_c", x.grad_c);
  run(&Backend::scan_backward, x, call, execution,
      {{"grad_a", x.grad_a}, {"grad_c", x.grad_c}, {"grad_carry", x.grad_carry}},
      {{"a", x.a},
       {"carry", x.carry},
       {"states", x.states},
       {"grad_states", x.grad_states},
       {"grad_carry_out", x.grad_carry_out}});
}

void project(const Project& x, const Execution& execution) {
  const Call call = of_projection(x.features, x.weight, "controls", x.controls, 0, execution);
  allow_tensor("bias", x.bias, call.state(), {x.weight.shape[0]});
  run(&Backend::project, x, call, execution, {{"controls", x.controls}},
      {{"features", x.features}, {"weight", x.weight}, {"bias", x.bias}});
}

void project_backward(const ProjectBackward& x, const Execution& execution) {
  const Call call = of_projection(x.features, x.weight, "grad_controls", x.grad_controls,
                                  kBatchAndStepAxes, execution);
  allow_tensor("grad_features", x.grad_features, call.stored, x.features.shape);
  allow_tensor("grad_weight", x.grad_weight, call.stored, x.weight.shape);
  allow_tensor("grad_bias", x.grad_bias, call.state(), {x.weight.shape[0]});
  run(&Backend::project_backward, x, call, execution,
      {{"grad_features", x.grad_features},
       {"grad_weight", x.grad_weight},
       {"grad_bias", x.grad_bias}},
      {{"features", x.features}, {"weight", x.weight}, {"grad_controls", x.grad_controls}});
}

void controlled_scan(const ControlledScan& x, const Execution& execution) {
  const Call call = of_controls("controls", x.controls, kBatchAndStepAxes, execution);
  call.check_states(x);
  run(&Backend::controlled_scan, x, call, execution,
      {{"states", x.states}, {"carry_out", x.carry_out}},
      {{"controls", x.controls}, {"carry", x.carry}});
}

void controlled_scan_backward(const ControlledScanBackward& x, const Execution& execution) {
  const Call call = of_controls("controls", x.controls, kBatchAndStepAxes, execution);
  call.check_cotangents(x);
  require_tensor("grad_controls", x.grad_controls, call.stored, x.controls.shape);
  run(&Backend::controlled_scan_backward, x, call, execution,
      {{"grad_controls", x.grad_controls}, {"grad_carry", x.grad_carry}},
      {{"controls", x.controls},
       {"carry", x.carry},
       {"states", x.states},
       {"grad_states", x.grad_states},
       {"grad_carry_out", x.grad_carry_out}});
}

void controller(const Controller& x, const Execution& execution) {
  const Call call = of_controls("controls", x.controls, kBatchAndStepAxes, execution);
  call.writes_matrices("a", x.a);
  call.writes_matrices("c", x.c);
  run(&Backend::controller, x, call, execution, {{"a", x.a}, {"c", x.c}},
      {{"controls", x.controls}});
}

void controller_backward(const ControllerBackward& x, const Execution& execution) {
  const Call call = of_controls("controls", x.controls, kBatchAndStepAxes, execution);
  call.reads_matrices("grad_a", x.grad_a);
  call.reads_matrices("grad_c", x.grad_c);
  require_tensor("grad_controls", x.grad_controls, call.stored, x.controls.shape);
  run(&Backend::controller_backward, x, call, execution, {{"grad_controls", x.grad_controls}},
      {{"controls", x.controls}, {"grad_a", x.grad_a}, {"grad_c", x.grad_c}});
}

}  // namespace assay::density
