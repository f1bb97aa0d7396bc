#include "density/backend.h"

#include <algorithm>
#include <array>

#include "core/memory.h"
#include "core/numbers.h"
#include "density/cpu/product.h"
#include "density/cpu/sweeps.h"

namespace assay::density {
namespace {

using cpu::Form;
using cpu::Sink;
using cpu::Source;

template <typename Void>
using FieldOf = cpu::Field<std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>>;

// From [B, T, G, ...], or without `has_steps` from [B, G, ...].
template <typename Void>
FieldOf<Void> field(const TensorView<Void>& x, bool has_steps = true) {
  if (x.size() == 0) return {};
  const Index bytes = size_of(x.type);
  return {.data = static_cast<decltype(FieldOf<Void>::data)>(x.data),
          .type = x.type,
          .batch_stride = x.strides[0] * bytes,
          .step_stride = has_steps ? x.strides[1] * bytes : 0,
          .slot_stride = x.strides[has_steps ? 2 : 1] * bytes};
}

template <typename Void>
FieldOf<Void> carry_field(const TensorView<Void>& x) {
  return field(x, false);
}

// Every chain reads the same matrix.
Source constant(const std::array<float, 32>& matrix) {
  return {reinterpret_cast<const std::byte*>(matrix.data())};
}

constexpr std::array<float, 32> kZero{};

constexpr std::array<float, 32> mixed_state(int levels) {
  std::array<float, 32> state{};
  for (int j = 0; j < levels; ++j) state[2 * j * (levels + 1)] = 1 / static_cast<float>(levels);
  return state;
}

Source carry_or_mixed(const Tensor& carry, Index levels) {
  static constexpr std::array kMixed{mixed_state(2), mixed_state(3), mixed_state(4)};
  return carry ? carry_field(carry) : constant(kMixed.at(levels - 2));
}

Source or_zero(const Source& source) { return source ? source : constant(kZero); }

cpu::Chains whole(const Sizes& sizes, Index steps) {
  return {sizes.levels, sizes.batch, 1, sizes.slots, steps};
}

// With too few chains to fill a vector, time is cut into chunks that serve as chains. Each chunk is
// composed into one step, those steps are scanned, and each chunk is replayed from its true start.
// Steps left over after the last chunk are scanned plainly.
class Chunks {
 public:
  static bool pay(const Sizes& sizes) {
    const Index chains = sizes.batch * sizes.slots;
    return chains > 0 && chains <= kMostChains && sizes.steps >= kFewestSteps;
  }

  Chunks(const Sizes& sizes, const Threads& threads)
      : sizes_(sizes),
        threads_(threads),
        length_(std::max(kShortest, sizes.steps * sizes.batch * sizes.slots / kLanesWanted)),
        count_(sizes.steps / length_),
        table_bytes_(sizes.batch * (count_ + 1) * sizes.slots * matrix_bytes()),
        tables_(4 * table_bytes_) {}

  void scan(const cpu::Forward& job) {
    const Sink products = table(0);
    const Sink sums = table(1);
    const Sink starts = table(2);
    cpu::Forward chunked{job.form, job.a.in_chunks_of(length_), job.c.in_chunks_of(length_),
                         constant(kZero)};
    chunked.carry_out = sums;
    chunked.product = products;
    sweep(chunked, chunks(), threads_);

    copy(job.carry, starts);
    sweep(cpu::Forward{of_summaries(job.form), products, sums, job.carry, starts.from_step(1)},
          whole(sizes_, count_ - 1), threads_);

    sweep(cpu::Forward{job.form, chunked.a, chunked.c, starts, job.states.in_chunks_of(length_)},
          chunks(), threads_);
    const Index done = count_ * length_;
    sweep(cpu::Forward{job.form, job.a.from_step(done), job.c.from_step(done),
                       job.states.from_step(done - 1), job.states.from_step(done), job.carry_out},
          whole(sizes_, sizes_.steps - done), threads_);
  }

  void scan(const cpu::Backward& job) {
    const Sink products = table(0);
    const Sink sums = table(1);
    const Sink starts = table(2);
    const Sink cotangents = table(3);  // entry k belongs to the state before chunk k
    const Index done = count_ * length_;
    sweep(cpu::Backward{job.form, job.a.from_step(done), job.states.from_step(done - 1),
                        job.states.from_step(done), job.grad_states.from_step(done),
                        job.grad_carry_out, job.grad_a.from_step(done), job.grad_c.from_step(done),
                        cotangents.from_step(count_)},
          whole(sizes_, sizes_.steps - done), threads_);

    cpu::Backward chunked{.form = job.form,
                          .a = job.a.in_chunks_of(length_),
                          .grad_states = job.grad_states.in_chunks_of(length_),
                          .grad_carry_out = constant(kZero),
                          .grad_carry = sums,
                          .product = products};
    sweep(chunked, chunks(), threads_);

    const Index last = count_ - 1;
    sweep(cpu::Forward{of_summaries(job.form), products.backwards_from(last),
                       sums.backwards_from(last), cotangents.from_step(count_),
                       cotangents.backwards_from(last), job.grad_carry},
          whole(sizes_, count_), threads_);

    copy(job.carry, starts);
    copy(job.states.from_step(length_ - 1).in_chunks_of(length_), starts.from_step(1), last);
    sweep(cpu::Backward{job.form, chunked.a, starts, job.states.in_chunks_of(length_),
                        chunked.grad_states, cotangents.from_step(1),
                        job.grad_a.in_chunks_of(length_), job.grad_c.in_chunks_of(length_)},
          chunks(), threads_);
  }

 private:
  static constexpr Index kMostChains = 8;
  static constexpr Index kFewestSteps = 256;
  static constexpr Index kShortest = 16;
  static constexpr Index kLanesWanted = 256;

  static Form of_summaries(Form form) { return form == Form::general ? form : Form::hermitian; }

  [[nodiscard]] Index matrix_bytes() const { return 8 * square(sizes_.levels); }
  [[nodiscard]] cpu::Chains chunks() const {
    return {sizes_.levels, sizes_.batch, count_, sizes_.slots, length_};
  }

  // A matrix for each chunk and one more, which a sweep can reach by chunk or by step.
  Sink table(Index which) {
    const Index row = sizes_.slots * matrix_bytes();
    return {&tables_[which * table_bytes_],
            ElementType::float32,
            (count_ + 1) * row,
            row,
            row,
            matrix_bytes()};
  }

  void copy(const Source& from, const Sink& to, Index chunks = 1) const {
    sweep(cpu::Forward{.carry = from, .carry_out = to},
          {sizes_.levels, sizes_.batch, chunks, sizes_.slots, 0}, threads_);
  }

  Sizes sizes_;
  const Threads& threads_;
  Index length_;
  Index count_;
  Index table_bytes_;
  Buffer<std::byte> tables_;
};

template <typename Job>
void run(const Job& job, const Sizes& sizes, const Threads& threads) {
  if (Chunks::pay(sizes)) return Chunks(sizes, threads).scan(job);
  sweep(job, whole(sizes, sizes.steps), threads);
}

template <typename Arguments>
void forward(Form form, const Tensor& a, const Tensor& c, const Arguments& x, const Sizes& sizes,
             const Threads& threads) {
  run(cpu::Forward{form, field(a), field(c), carry_or_mixed(x.carry, sizes.levels), field(x.states),
                   carry_field(x.carry_out)},
      sizes, threads);
}

template <typename Arguments>
void backward(Form form, const Tensor& a, const MutableTensor& grad_a, const MutableTensor& grad_c,
              const Arguments& x, const Sizes& sizes, const Threads& threads) {
  run(cpu::Backward{form, field(a), carry_or_mixed(x.carry, sizes.levels), field(x.states),
                    or_zero(field(x.grad_states)), or_zero(carry_field(x.grad_carry_out)),
                    field(grad_a), field(grad_c), carry_field(x.grad_carry)},
      sizes, threads);
}

Form form_of(bool hermitian) { return hermitian ? Form::hermitian : Form::general; }

// The controller's steps do not depend on each other, so each is a chunk of its own.
cpu::Chains every_step(const Sizes& sizes) {
  return {sizes.levels, sizes.batch, sizes.steps, sizes.slots, 1};
}

template <typename Void>
FieldOf<Void> by_step(const TensorView<Void>& x) {
  return field(x).in_chunks_of(1);
}

cpu::Rows weight_rows(const Tensor& x) {
  return {
      static_cast<const std::byte*>(x.data), x.type, x.shape[0], x.shape[1], 1, x.strides[0], 0};
}

cpu::Rows step_rows(const Tensor& x, Index columns) {
  return {static_cast<const std::byte*>(x.data),
          x.type,
          x.shape[0] * x.shape[1],
          columns,
          x.shape[1],
          x.strides[0],
          x.strides[1]};
}

class CpuBackend final : public Backend {
  void scan(const Scan& x, const Sizes& sizes, const Threads& threads) const override {
    forward(form_of(x.hermitian), x.a, x.c, x, sizes, threads);
  }

  void scan_backward(const ScanBackward& x, const Sizes& sizes,
                     const Threads& threads) const override {
    backward(form_of(x.hermitian), x.a, x.grad_a, x.grad_c, x, sizes, threads);
  }

  void project(const Project& x, const Sizes&, const Threads& threads) const override {
    cpu::multiply({{step_rows(x.features, x.weight.shape[1])},
                   {weight_rows(x.weight), true},
                   static_cast<const float*>(x.bias.data),
                   x.controls},
                  threads);
  }

  void project_backward(const ProjectBackward& x, const Sizes&,
                        const Threads& threads) const override {
    const cpu::Rows grad = step_rows(x.grad_controls, x.weight.shape[0]);
    if (x.grad_bias) cpu::sum_rows(grad, static_cast<float*>(x.grad_bias.data), threads);
    if (x.grad_features) {
      cpu::multiply({{grad}, {weight_rows(x.weight)}, nullptr, x.grad_features}, threads);
    }
    if (x.grad_weight) {
      cpu::multiply(
          {{grad, true}, {step_rows(x.features, x.weight.shape[1])}, nullptr, x.grad_weight},
          threads);
    }
  }

  void controlled_scan(const ControlledScan& x, const Sizes& sizes,
                       const Threads& threads) const override {
    forward(Form::controlled, x.controls, {}, x, sizes, threads);
  }

  void controlled_scan_backward(const ControlledScanBackward& x, const Sizes& sizes,
                                const Threads& threads) const override {
    backward(Form::controlled, x.controls, x.grad_controls, {}, x, sizes, threads);
  }

  void controller(const Controller& x, const Sizes& sizes, const Threads& threads) const override {
    sweep(cpu::Build{by_step(x.controls), by_step(x.a), by_step(x.c)}, every_step(sizes), threads);
  }

  void controller_backward(const ControllerBackward& x, const Sizes& sizes,
                           const Threads& threads) const override {
    sweep(cpu::BuildBackward{by_step(x.controls), by_step(x.grad_a), by_step(x.grad_c),
                             by_step(x.grad_controls)},
          every_step(sizes), threads);
  }
};

}  // namespace

const Backend& cpu_backend() {
  static constexpr CpuBackend kBackend;
  return kBackend;
}

}  // namespace assay::density
