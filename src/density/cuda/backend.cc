#include "density/backend.h"

#include "core/numbers.h"
#include "density/cuda/kernels.h"
#include "gpu/queue.h"

namespace assay::density::cuda {
namespace {

// Calls use(levels) with the levels as a constant.
template <typename Use>
void with_levels(const Sizes& sizes, const Use& use) {
  if (sizes.levels == 2) return use(std::integral_constant<int, 2>());
  if (sizes.levels == 3) return use(std::integral_constant<int, 3>());
  use(std::integral_constant<int, 4>());
}

Chains chains_of(const Sizes& sizes, bool hermitian = true) {
  return {sizes.steps, sizes.slots, static_cast<float>(kPurityFloor), hermitian};
}

template <template <int, bool> typename Kernel, bool kFused, typename... Tensors>
void sweep(const Sizes& sizes, bool hermitian, const Threads& threads, const Tensors&... tensors) {
  const Chains chains = chains_of(sizes, hermitian);
  with_levels(sizes, [&](auto levels) {
    gpu::Queue(threads.gpu())
        .launch<Kernels>(Kernel<levels(), kFused>{chains, tensors...},
                         sizes.batch * chains.groups());
  });
}

template <template <int> typename Work, typename... Tensors>
void each_slot(const Sizes& sizes, const Threads& threads, const Tensors&... tensors) {
  with_levels(sizes, [&](auto levels) {
    gpu::Queue(threads.gpu())
        .for_each<Kernels>(Work<levels()>{chains_of(sizes), tensors...},
                           sizes.batch * sizes.steps * sizes.slots);
  });
}

// A tensor [B, T, ...] as a matrix with a column for each step. It is copied only if its strides
// are more than cuBLAS can describe.
class Steps {
 public:
  Steps(const gpu::Queue& queue, const Tensor& x, Index width)
      : matrix{const_cast<void*>(x.data), x.type, x.shape[1] > 1 ? x.strides[1] : x.strides[0]} {
    const Index count = x.shape[0] * x.shape[1];
    if (matrix.stride >= width && (x.shape[0] == 1 || x.strides[0] == x.shape[1] * matrix.stride))
      return;
    copy_ = queue.allocate<std::byte>(count * width * size_of(x.type));
    matrix = {copy_.data(), x.type, width};
    queue.for_each<Kernels>(
        CopyRows{x, x.shape[1], width, {}, Tensor(copy_.data(), x.type, {count * width})},
        count * width);
  }

  [[nodiscard]] gpu::Matrix transposed() const {
    return {matrix.data, matrix.type, matrix.stride, true};
  }

  gpu::Matrix matrix;

 private:
  gpu::Array<std::byte> copy_;
};

Steps weight_of(const gpu::Queue& queue, const Tensor& weight) {
  return {queue,
          {weight.data, weight.type, {1, weight.shape[0]}, {0, weight.strides[0]}},
          weight.shape[1]};
}

void multiply(const gpu::Queue& queue, const gpu::Matrix& a, const gpu::Matrix& b, Index depth,
              const MutableTensor& c, Shape shape) {
  if (depth == 0 || shape.size() == 0)
    return queue.runtime().clear(c.data, shape.size() * size_of(c.type), queue.stream());
  queue.runtime().multiply({a, b, {c.data, c.type, shape.rows}, shape, depth}, queue.stream());
}

class CudaBackend final : public Backend {
  void scan(const Scan& x, const Sizes& sizes, const Threads& threads) const override {
    sweep<Forward, false>(sizes, x.hermitian, threads, x.a, x.c, x.carry, x.states, x.carry_out);
  }

  void scan_backward(const ScanBackward& x, const Sizes& sizes,
                     const Threads& threads) const override {
    sweep<Backward, false>(sizes, x.hermitian, threads, x.a, x.carry, x.states, x.grad_states,
                           x.grad_carry_out, x.grad_a, x.grad_c, x.grad_carry);
  }

  void project(const Project& x, const Sizes& sizes, const Threads& threads) const override {
    const gpu::Queue queue(threads.gpu());
    const Shape shape{x.weight.shape[0], sizes.batch * sizes.steps};
    const Index features = x.weight.shape[1];
    // The bias is added before a narrow type is rounded.
    gpu::Array<float> exact;
    MutableTensor product = x.controls;
    if (x.bias && product.type != ElementType::float32) {
      exact = queue.allocate<float>(shape.size());
      product = {exact.data(), product.shape};
    }
    multiply(queue, weight_of(queue, x.weight).transposed(),
             Steps(queue, x.features, features).matrix, features, product, shape);
    if (x.bias)
      queue.for_each<Kernels>(CopyRows{product, sizes.steps, shape.rows, x.bias, x.controls},
                              shape.size());
  }

  void project_backward(const ProjectBackward& x, const Sizes& sizes,
                        const Threads& threads) const override {
    const gpu::Queue queue(threads.gpu());
    const Index outputs = x.weight.shape[0];
    const Index features = x.weight.shape[1];
    const Index rows = sizes.batch * sizes.steps;
    const Steps grad(queue, x.grad_controls, outputs);
    if (x.grad_features)
      multiply(queue, weight_of(queue, x.weight).matrix, grad.matrix, outputs, x.grad_features,
               {features, rows});
    if (x.grad_weight)
      multiply(queue, Steps(queue, x.features, features).matrix, grad.transposed(), rows,
               x.grad_weight, {features, outputs});
    if (x.grad_bias)
      queue.launch<Kernels>(SumColumns{x.grad_controls, sizes.steps, rows, outputs, x.grad_bias},
                            divide_up(outputs, gpu::kWarp));
  }

  void controlled_scan(const ControlledScan& x, const Sizes& sizes,
                       const Threads& threads) const override {
    sweep<Forward, true>(sizes, true, threads, x.controls, View(), x.carry, x.states, x.carry_out);
  }

  void controlled_scan_backward(const ControlledScanBackward& x, const Sizes& sizes,
                                const Threads& threads) const override {
    sweep<Backward, true>(sizes, true, threads, x.controls, x.carry, x.states, x.grad_states,
                          x.grad_carry_out, x.grad_controls, View(), x.grad_carry);
  }

  void controller(const Controller& x, const Sizes& sizes, const Threads& threads) const override {
    each_slot<Build>(sizes, threads, x.controls, x.a, x.c);
  }

  void controller_backward(const ControllerBackward& x, const Sizes& sizes,
                           const Threads& threads) const override {
    each_slot<BuildBackward>(sizes, threads, x.controls, x.grad_a, x.grad_c, x.grad_controls);
  }
};

}  // namespace
}  // namespace assay::density::cuda

const assay::density::Backend& assay::density::cuda_backend() {
  static constexpr cuda::CudaBackend kBackend;
  return kBackend;
}
