// Each call only launches kernels on the caller's stream, so it can be captured in a graph.
#include "ple/backend.h"

#include <algorithm>
#include <limits>

#include "core/numbers.h"
#include "gpu/queue.h"
#include "ple/cuda/kernels.h"

namespace assay::ple::cuda {
namespace {

static_assert(kMaxExperts <= kMostExperts);

template <Layout kLayout = Layout::any>
Rows<kLayout> rows_of(const Shape& shape) {
  return {shape.streams, shape.width, shape.type};
}

// Calls use(rows) with the most that is known of their layout.
template <typename Use>
void with_rows(const Shape& shape, std::initializer_list<View> activations,
               std::initializer_list<View> parameters, const Use& use) {
  const auto starts_a_quad = [](const View& x) {
    return reinterpret_cast<std::uintptr_t>(x.data) % (4 * size_of(x.type)) == 0;
  };
  const auto is_aligned = [&](const View& x) {
    return !x.present || (x.type == shape.type && starts_a_quad(x) && x.strides[0] % 4 == 0 &&
                          (x.strides[1] % 4 == 0 || x.strides[1] == 1));
  };
  if (shape.width % 4 != 0 || !std::ranges::all_of(activations, is_aligned) ||
      !std::ranges::all_of(parameters, starts_a_quad))
    return use(rows_of(shape));
  if (shape.type == ElementType::float32) return use(rows_of<Layout::float32>(shape));
  use(rows_of<Layout::bfloat16>(shape));
}

void launch_tokens(const gpu::Queue& queue, const TokenViews& x, const Shape& shape) {
  with_rows(
      shape,
      {x.experts.rows, x.experts.shared, x.block_in, x.block_out, x.residual, x.residual_out,
       x.gate.key, x.gate.value, x.gated, x.normed_out},
      {x.gains.gains, x.gate.key_gains.gains, x.gate.query_gains.gains, x.gate.conv_gains.gains},
      [&]<Layout kLayout>(const Rows<kLayout>& rows) {
        queue.launch<Kernels>(Tokens<kLayout>{x, rows}, shape.tokens);
      });
}

GainRows gains_of(const Tensor& gains, Gains convention) {
  return {gains, convention == Gains::one_plus ? 1.0F : 0.0F};
}

GateViews views_of(const Gate& x) {
  return {x.key,
          x.value,
          gains_of(x.key_gains, x.convention),
          gains_of(x.query_gains, x.convention),
          gains_of(x.conv_gains, x.convention),
          x.mask,
          x.epsilon};
}

Batch batch_of(const Sequences& x, const Shape& shape, const Tensor& state) {
  return {x.starts,     x.slots,
          x.accepted,   x.starts ? x.starts.shape[0] - 1 : 1,
          shape.tokens, state ? state.shape[0] : std::numeric_limits<Index>::max()};
}

void chain(const Chain& x, const Shape& shape, const Threads& threads) {
  TokenViews kernel{};
  kernel.block_in = x.block;
  kernel.block_out = x.block_out;
  kernel.residual = x.residual;
  if (const Experts* e = x.experts) {
    kernel.experts = {e->rows,
                      e->slots,
                      e->weights,
                      e->shared,
                      e->shared_gate,
                      e->rows.shape[0],
                      static_cast<int>(e->slots.shape[1])};
  }
  if (x.write != nullptr) {
    kernel.logits = x.write->logits;
    kernel.residual_out = x.write->residual_out;
  }
  if (x.norm != nullptr) {
    kernel.gains = gains_of(x.norm->gains, x.norm->convention);
    kernel.epsilon = x.norm->epsilon;
    kernel.normed_out = x.norm->normed;
  }
  if (x.gate != nullptr) {
    kernel.gate = views_of(*x.gate);
    kernel.gated = x.gated->gated;
    kernel.normed_out = x.gated->normed;
    kernel.gates = x.gated->gates;
  }
  launch_tokens(gpu::Queue(threads.gpu()), kernel, shape);
}

void mix(const Mix& x, const Shape& shape, const Threads& threads) {
  const auto rows = rows_of(shape);
  gpu::Queue(threads.gpu())
      .for_each<Kernels>(MixQuad{rows, x.logits, x.normed, x.mixed}, shape.tokens * rows.quads());
}

void convolve(const gpu::Queue& queue, const Shape& shape, const ConvViews& x) {
  const SourceViews& source = x.source;
  with_rows(shape,
            {source.gated_in, source.normed_in, source.value, source.history, x.residual,
             x.residual_out, x.normed_out},
            {source.gains.gains, x.weight}, [&]<Layout kLayout>(const Rows<kLayout>& rows) {
              constexpr Index kLongRun = Convolve<kLayout>::kLongRun;
              const bool long_sequences = shape.tokens >= 2 * kLongRun * x.dilation * x.batch.count;
              const Convolve<kLayout> kernel{x, rows, long_sequences ? kLongRun : 1};
              queue.launch<Kernels>(kernel, kernel.count_runs() * kernel.blocks_of_a_run());
            });
}

void shift_history(const gpu::Queue& queue, const Shape& shape, const SourceViews& source,
                   const Batch& batch) {
  with_rows(shape, {source.normed_in, source.value, source.history}, {source.gains.gains},
            [&]<Layout kLayout>(const Rows<kLayout>& rows) {
              queue.for_each<Kernels>(ShiftHistory<kLayout>{rows, source, batch},
                                      batch.count * rows.streams * rows.quads());
            });
}

void conv_residual(const ConvResidual& x, const Shape& shape, const Threads& threads) {
  convolve(gpu::Queue(threads.gpu()), shape,
           {{x.gated, x.normed, {}, {}, {}, x.history, x.history.shape[1]},
            batch_of(x.sequences, shape, x.history),
            x.conv.weight,
            x.conv.weight.shape[2],
            x.conv.dilation,
            x.residual,
            x.residual_out,
            {}});
}

void update_history(const UpdateHistory& x, const Shape& shape, const Threads& threads) {
  shift_history(gpu::Queue(threads.gpu()), shape,
                {{}, x.normed, {}, {}, {}, x.history, x.history.shape[1]},
                batch_of(x.sequences, shape, x.history));
}

void step(const Step& x, const Shape& shape, const Threads& threads) {
  const gpu::Queue queue(threads.gpu());
  TokenViews gating{};
  gating.residual = x.residual;
  gating.gate = views_of(x.gate);
  gating.factors = x.workspace;
  launch_tokens(queue, gating, shape);
  const SourceViews source{
      {}, {}, x.gate.value, x.workspace, gating.gate.conv_gains, x.history, x.history.shape[1]};
  const Batch batch = batch_of(x.sequences, shape, x.history);
  convolve(queue, shape,
           {source, batch, x.conv.weight, x.conv.weight.shape[2], x.conv.dilation,
            x.add_residual ? x.residual : Tensor(), x.residual_out, x.normed});
  if (x.history && x.commit) shift_history(queue, shape, source, batch);
}

void ngram_rows(const NgramRows& x, const Shape& shape, const Threads& threads) {
  const Hash& hash = x.hash;
  const HashHead work{batch_of(x.sequences, shape, x.context),
                      x.ids,
                      x.context,
                      hash.multipliers,
                      hash.moduli,
                      hash.offsets,
                      x.rows,
                      shape.streams,
                      hash.multipliers.size() - 1,
                      hash.vocabulary,
                      hash.eos};
  gpu::Queue(threads.gpu()).for_each<Kernels>(work, shape.tokens * shape.streams);
}

void update_context(const UpdateContext& x, const Shape& shape, const Threads& threads) {
  const Batch batch = batch_of(x.sequences, shape, x.context);
  gpu::Queue(threads.gpu())
      .for_each<Kernels>(ShiftContext{batch, x.ids, x.context, x.context.shape[1]}, batch.count);
}

void gather(const Gather& x, const Shape& shape, const Threads& threads) {
  const auto rows = rows_of(shape);
  gpu::Queue(threads.gpu())
      .for_each<Kernels>(GatherQuad{rows, x.table, x.table.shape[0], x.rows, x.embeddings},
                         shape.tokens * shape.streams * rows.quads());
}

}  // namespace
}  // namespace assay::ple::cuda

const assay::ple::Backend& assay::ple::cuda_backend() {
  static constexpr Backend kBackend{cuda::chain,          cuda::mix,           cuda::conv_residual,
                                    cuda::update_history, cuda::step,          cuda::ngram_rows,
                                    cuda::gather,         cuda::update_context};
  return kBackend;
}
