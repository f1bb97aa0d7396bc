#include "assay/ple/ple.h"

#include <nanobind/stl/string_view.h>

#include "kernel_call.h"

namespace assay::python {
namespace {

namespace engine = assay::ple;

engine::Experts experts(KernelCall& x) {
  return {x.in("rows"), x.in("slots"), x.in("weights"), x.in("shared"), x.in("shared_gate")};
}

engine::Write write(KernelCall& x) {
  return {x.in("residual"), x.in("logits"), x.out("residual_out")};
}

engine::Gains convention(const KernelCall& x) {
  return x.flag("one_plus") ? engine::Gains::one_plus : engine::Gains::direct;
}

engine::Norm norm(KernelCall& x) {
  return {x.in("gains"), convention(x), x.out("normed"), x.get<float>("epsilon")};
}

engine::Gate gate(KernelCall& x) {
  return {x.in("key"),        x.in("value"), x.in("key_gains"),       x.in("query_gains"),
          x.in("conv_gains"), convention(x), x.get<float>("epsilon"), x.in("mask"),
          x.flag("shortcut")};
}

engine::Gated gated(KernelCall& x) { return {x.out("gated"), x.out("normed"), x.out("gates")}; }
engine::Conv conv(KernelCall& x) { return {x.in("conv_weight"), x.get<Index>("dilation")}; }

engine::Sequences sequences(KernelCall& x) {
  return {x.in("starts"), x.in("state_slots"), x.in("accepted")};
}

void step(KernelCall& x) {
  const Tensor residual = x.in("residual");
  const MutableTensor residual_out = x.out("residual_out");
  const bool commit = x.flag("commit");
  // Sized by an output, which cannot be a broadcast of absurd shape. The kernel checks the rest.
  const Extents shape{residual_out.shape[0], residual_out.shape[1], 2};
  const MutableTensor given = x.out("workspace");  // on a GPU
  std::vector<float> workspace(!given && residual_out.size() > 0 ? 2 * shape[0] * shape[1] : 0);
  x.run(engine::step,
        engine::Step{residual, gate(x), conv(x), x.out("history"), sequences(x), residual_out,
                     given ? given : MutableTensor(workspace.data(), shape), commit,
                     x.out("normed"), x.flag("add_residual")});
}

}  // namespace

NB_MODULE(_ple, module) {
  const auto bind = [&](const char* name, void (*body)(KernelCall&)) {
    bind_kernel(module, name, body);
  };
  using Call = KernelCall&;
  bind("moe_combine", [](Call x) { x.run(engine::moe_combine, experts(x), x.out("block")); });
  bind("write", [](Call x) { x.run(engine::write, x.in("block"), write(x)); });
  bind("grouped_norm", [](Call x) { x.run(engine::grouped_norm, x.in("residual"), norm(x)); });
  bind("gate", [](Call x) { x.run(engine::gate, x.in("residual"), gate(x), gated(x)); });
  bind("write_norm", [](Call x) { x.run(engine::write_norm, x.in("block"), write(x), norm(x)); });
  bind("combine_write_norm",
       [](Call x) { x.run(engine::combine_write_norm, experts(x), write(x), norm(x)); });
  bind("write_gate",
       [](Call x) { x.run(engine::write_gate, x.in("block"), write(x), gate(x), gated(x)); });
  bind("combine_write_gate",
       [](Call x) { x.run(engine::combine_write_gate, experts(x), write(x), gate(x), gated(x)); });
  bind("mix", [](Call x) {
    x.run(engine::mix, engine::Mix{x.in("logits"), x.in("normed"), x.out("mixed")});
  });
  bind("conv_residual", [](Call x) {
    x.run(engine::conv_residual,
          engine::ConvResidual{x.in("residual"), x.in("gated"), x.in("normed"), conv(x),
                               x.in("history"), sequences(x), x.out("residual_out")});
  });
  bind("update_history", [](Call x) {
    x.run(engine::update_history,
          engine::UpdateHistory{x.in("normed"), sequences(x), x.out("history")});
  });
  bind("linear", [](Call x) {
    x.run(engine::linear,
          engine::Linear{x.in("inputs"), x.in("weights"), x.in("choices"), x.out("outputs")});
  });
  bind("step", step);
  bind("derive_hash", [](Call x) {
    const engine::DeriveHash arguments{x.out("multipliers"),
                                       x.out("moduli"),
                                       x.out("offsets"),
                                       x.get<Index>("vocabulary"),
                                       x.get<Index>("layer"),
                                       x.get<std::uint64_t>("seed"),
                                       x.get<Index>("smallest_modulus")};
    x.run([&](const Execution&) { engine::derive_hash(arguments); });
  });
  bind("ngram_rows", [](Call x) {
    const engine::Hash hash{x.in("multipliers"), x.in("moduli"), x.in("offsets"),
                            x.get<Index>("vocabulary"), x.get<Index>("eos")};
    x.run(engine::ngram_rows,
          engine::NgramRows{x.in("ids"), hash, x.in("context"), sequences(x), x.out("rows")});
  });
  bind("update_context", [](Call x) {
    x.run(engine::update_context, engine::UpdateContext{x.in("ids"), sequences(x), x.out("context"),
                                                        x.get<Index>("vocabulary")});
  });
  bind("gather", [](Call x) {
    x.run(engine::gather, engine::Gather{x.in("table"), x.in("rows"), x.out("embeddings")});
  });
}

}  // namespace assay::python
