#include "assay/ple/ple.h"

#include "core/reject.h"
#include "ple/checks.h"

namespace assay::ple {
namespace {

void run(Chain chain, const Execution& execution) {
  Call call(execution);
  if (chain.write != nullptr) {
    chain.residual = chain.write->residual;
    call.shape_from_streams("residual", chain.residual);
    chain.experts != nullptr ? call.check(*chain.experts) : call.reads_block("block", chain.block);
    call.check(*chain.write);
  } else {
    call.shape_from_streams("residual", chain.residual);
    call.reads_streams("residual", chain.residual);
  }
  if (chain.norm != nullptr) call.check(*chain.norm);
  if (chain.gate != nullptr) {
    call.check(*chain.gate);
    call.check(*chain.gated);
  }
  call.run(&Backend::chain, chain);
}

void check_history(Call& call, const Tensor& history, Index rows, const Sequences& sequences,
                   bool written) {
  const Shape& shape = call.shape();
  call.check_state("history", history, shape.type, {rows, shape.streams, shape.width}, sequences,
                   written);
}

}  // namespace

void moe_combine(const Experts& experts, const MutableTensor& block, const Execution& execution) {
  Call call(execution);
  call.shape_from(experts);
  call.check(experts);
  call.writes("block", block, call.shape().type, {call.shape().tokens, call.shape().width});
  call.run(&Backend::chain, Chain{.experts = &experts, .block_out = block});
}

void write(const Tensor& block, const Write& write, const Execution& execution) {
  run({.block = block, .write = &write}, execution);
}

void grouped_norm(const Tensor& residual, const Norm& norm, const Execution& execution) {
  run({.residual = residual, .norm = &norm}, execution);
}

void gate(const Tensor& residual, const Gate& gate, const Gated& out, const Execution& execution) {
  run({.residual = residual, .gate = &gate, .gated = &out}, execution);
}

void write_norm(const Tensor& block, const Write& write, const Norm& norm,
                const Execution& execution) {
  run({.block = block, .write = &write, .norm = &norm}, execution);
}

void combine_write_norm(const Experts& experts, const Write& write, const Norm& norm,
                        const Execution& execution) {
  run({.experts = &experts, .write = &write, .norm = &norm}, execution);
}

void write_gate(const Tensor& block, const Write& write, const Gate& gate, const Gated& out,
                const Execution& execution) {
  run({.block = block, .write = &write, .gate = &gate, .gated = &out}, execution);
}

void combine_write_gate(const Experts& experts, const Write& write, const Gate& gate,
                        const Gated& out, const Execution& execution) {
  run({.experts = &experts, .write = &write, .gate = &gate, .gated = &out}, execution);
}

void mix(const Mix& x, const Execution& execution) {
  Call call(execution);
  call.shape_from_streams("normed", x.normed);
  call.reads_streams("normed", x.normed);
  call.reads_streams("logits", x.logits);
  call.writes("mixed", x.mixed, call.shape().type, {call.shape().tokens, call.shape().width});
  call.run(&Backend::mix, x);
}

void conv_residual(const ConvResidual& x, const Execution& execution) {
  Call call(execution);
  call.shape_from_streams("gated", x.gated);
  call.reads_streams("gated", x.gated);
  call.reads_streams("normed", x.normed);
  call.updates_residual(x.residual, x.residual_out);
  check_history(call, x.history, call.check(x.conv), x.sequences, false);
  call.run(&Backend::conv_residual, x);
}

void update_history(const UpdateHistory& x, const Execution& execution) {
  Call call(execution);
  call.shape_from_streams("normed", x.normed);
  call.reads_streams("normed", x.normed);
  require_rank("history", x.history, 4, "[slots, rows, H, N]");
  check_history(call, x.history, x.history.shape[1], x.sequences, true);
  call.run(&Backend::update_history, x);
}

void step(const Step& x, const Execution& execution) {
  Call call(execution);
  call.shape_from_streams("residual", x.residual);
  call.check(x.gate);
  call.updates_residual(x.residual, x.residual_out);
  call.writes("workspace", x.workspace, ElementType::float32,
              {call.shape().tokens, call.shape().streams, 2});
  if (x.normed) call.writes_streams("normed", x.normed);
  check_history(call, x.history, call.check(x.conv), x.sequences, x.commit);
  call.run(&Backend::step, x);
}

void linear(const Linear& x, const Execution& execution) {
  if (execution.device == Device::cuda) reject("linear is for the CPU. On a GPU, use its BLAS.");
  Call call(execution);
  require_rank("inputs", x.inputs, 2, "[M, K]");
  require_rank("weights", x.weights, 3, "[E, O, K]");
  const bool exact = execution.device == Device::reference && x.inputs.type == ElementType::float64;
  const Shape shape{x.inputs.shape[0], x.weights.shape[1], x.inputs.shape[1],
                    exact ? ElementType::float64 : ElementType::float32};
  if (x.weights.type != ElementType::float16) call.require_storage("weights", x.weights);
  if (x.weights.size() == 0) reject("weights needs a matrix, a row and a column.");
  call.shape_from(shape);
  call.reads_block("inputs", x.inputs);
  call.reads("weights", x.weights, x.weights.type,
             {x.weights.shape[0], shape.streams, shape.width});
  call.writes("outputs", x.outputs, shape.type, {shape.tokens, shape.streams});
  if (x.choices) {
    call.reads_indices("choices", x.choices, {shape.tokens});
    call.require_within("choices", x.choices, 0, x.weights.shape[0], "matrices");
  }
  call.run(&Backend::linear, x);
}

void gather(const Gather& x, const Execution& execution) {
  Call call(execution);
  require_rank("table", x.table, 2, "[rows, width]");
  require_rank("rows", x.rows, 2, "[T, heads]");
  require_type("table", x.table, {ElementType::float32, ElementType::bfloat16, ElementType::uint8});
  call.reads("table", x.table, x.table.type, x.table.shape);
  call.reads_indices("rows", x.rows, x.rows.shape);
  Index width = x.table.shape[1];
  if (x.table.type == ElementType::uint8) {
    if (width % kQuantisedBytes != 0) {
      reject("A uint8 table is IQ4_NL, so a row has a multiple of 18 bytes, not {}.", width);
    }
    width = width / kQuantisedBytes * kQuantisedValues;
  }
  if (width == 0) reject("table needs a column.");
  if (x.rows.shape[1] > kMaxTensorElements / width) reject("rows has too many heads.");
  call.shape_from({x.rows.shape[0], x.rows.shape[1], width, x.embeddings.type});
  call.require_storage("embeddings", x.embeddings);
  call.writes("embeddings", x.embeddings, x.embeddings.type,
              {x.rows.shape[0], x.rows.shape[1] * width});
  call.require_within("rows", x.rows, 0, x.table.shape[0], "rows in the table");
  call.run(&Backend::gather, x);
}

}  // namespace assay::ple
