// Each call only launches kernels on the caller's stream, so it can be captured in a graph.
#include "ple/backend.h"

#include <limits>

#include "core/numbers.h"
#include "gpu/queue.h"
#include "ple/cuda/kernels.h"

namespace assay::ple::cuda {
namespace {

static_assert(kMaxExperts <= kMostExperts && kMostExperts < Tokens::kThreads);

Rows rows_of(const Shape& shape) { return {shape.streams, shape.width, shape.type}; }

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
  Tokens kernel{};
  kernel.rows = rows_of(shape);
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
  gpu::Queue(threads.gpu()).launch<Kernels>(kernel, shape.tokens);
}

void mix(const Mix& x, const Shape& shape, const Threads& threads) {
  const Rows rows = rows_of(shape);
  gpu::Queue(threads.gpu())
      .for_each<Kernels>(MixQuad{rows, x.logits, x.normed, x.mixed}, shape.tokens * rows.quads());
}

void convolve(const gpu::Queue& queue, const Source& source, const Batch& batch, const Conv& conv,
              const Tensor& residual, const MutableTensor& residual_out,
              const MutableTensor& normed) {
  queue.for_each<Kernels>(
      ConvQuad{source, batch, conv.weight, conv.weight.shape[2], conv.dilation, residual,
               residual_out, normed},
      divide_up(batch.tokens, ConvQuad::kRun) * source.rows.streams * source.rows.quads());
}

void shift_history(const gpu::Queue& queue, const Source& source, const Batch& batch) {
  queue.for_each<Kernels>(ShiftHistory{source, batch},
                          batch.count * source.rows.streams * source.rows.quads());
}

void conv_residual(const ConvResidual& x, const Shape& shape, const Threads& threads) {
  convolve(gpu::Queue(threads.gpu()),
           {rows_of(shape), x.gated, x.normed, {}, {}, {}, x.history, x.history.shape[1]},
           batch_of(x.sequences, shape, x.history), x.conv, x.residual, x.residual_out, {});
}

void update_history(const UpdateHistory& x, const Shape& shape, const Threads& threads) {
  shift_history(gpu::Queue(threads.gpu()),
                {rows_of(shape), {}, x.normed, {}, {}, {}, x.history, x.history.shape[1]},
                batch_of(x.sequences, shape, x.history));
}

void step(const Step& x, const Shape& shape, const Threads& threads) {
  const gpu::Queue queue(threads.gpu());
  Tokens gating{};
  gating.rows = rows_of(shape);
  gating.residual = x.residual;
  gating.gate = views_of(x.gate);
  gating.factors = x.workspace;
  queue.launch<Kernels>(gating, shape.tokens);
  const Source source{
      gating.rows,       {}, {}, x.gate.value, x.workspace, gating.gate.conv_gains, x.history,
      x.history.shape[1]};
  const Batch batch = batch_of(x.sequences, shape, x.history);
  convolve(queue, source, batch, x.conv, x.add_residual ? x.residual : Tensor(), x.residual_out,
           x.normed);
  if (x.history && x.commit) shift_history(queue, source, batch);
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
  const Rows rows = rows_of(shape);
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
