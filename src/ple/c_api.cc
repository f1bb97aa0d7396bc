#include <array>
#include <string_view>

#include "assay/ple.h"
#include "assay/ple/ple.h"
#include "core/reject.h"

namespace assay::ple {
namespace {

thread_local std::array<char, 512> last_error;

template <typename Work>
assay_status guarded(const Work& work) noexcept {
  const auto fail = [](const std::exception& error, assay_status status) {
    last_error[std::string_view(error.what()).copy(last_error.data(), last_error.size() - 1)] = 0;
    return status;
  };
  try {
    work();
    last_error[0] = '\0';
    return ASSAY_OK;
  } catch (const InputError& error) {
    return fail(error, ASSAY_BAD_INPUT);
  } catch (const std::exception& error) {
    return fail(error, ASSAY_FAILED);
  }
}

// A null argument is an absent one, which the checks then name.
template <typename T>
T given(const T* pointer) {
  return pointer != nullptr ? *pointer : T{};
}

MutableTensor to(const assay_tensor& x) {
  constexpr std::array kTypes{ElementType::float32, ElementType::bfloat16, ElementType::float64,
                              ElementType::int32,   ElementType::int64,    ElementType::uint8};
  if (x.rank == 0) return {};
  if (x.rank < 0 || x.rank > std::ssize(x.shape)) reject("A tensor cannot have rank {}.", x.rank);
  if (x.type < 1 || x.type > std::ssize(kTypes)) reject("A tensor cannot have type {}.", x.type);
  Extents shape;
  for (int axis = 0; axis < x.rank; ++axis) shape.push_back(x.shape[axis]);
  MutableTensor tensor(const_cast<void*>(x.data), kTypes.at(x.type - 1), shape);
  if (x.stride != 0) tensor.strides[0] = x.stride;
  return tensor;
}

Execution to(const assay_execution& x) {
  constexpr std::array kDevices{Device::automatic, Device::cpu, Device::cuda, Device::reference};
  if (x.device < 0 || x.device >= std::ssize(kDevices)) reject("device cannot be {}.", x.device);
  return {kDevices.at(x.device), x.threads, 0, {}, {x.run_on_pool, x.pool}, {-1, x.cuda_stream}};
}

Experts to(const assay_experts& x) {
  return {to(x.rows), to(x.slots), to(x.weights), to(x.shared), to(x.shared_gate)};
}

Write to(const assay_write& x) { return {to(x.residual), to(x.logits), to(x.residual_out)}; }

Norm to(const assay_norm& x) { return {to(x.gains), Gains{x.convention}, to(x.normed), x.epsilon}; }

Gate to(const assay_gate& x) {
  return {to(x.key),           to(x.value), to(x.key_gains), to(x.query_gains), to(x.conv_gains),
          Gains{x.convention}, x.epsilon,   to(x.mask),      x.shortcut};
}

Gated to(const assay_gated& x) { return {to(x.gated), to(x.normed), to(x.gates)}; }
Sequences to(const assay_sequences& x) { return {to(x.starts), to(x.slots), to(x.accepted)}; }
Conv to(const assay_conv& x) { return {to(x.weight), x.dilation}; }
Mix to(const assay_mix& x) { return {to(x.logits), to(x.normed), to(x.mixed)}; }

ConvResidual to(const assay_conv_residual& x) {
  return {to(x.residual), to(x.gated),     to(x.normed),      to(x.conv),
          to(x.history),  to(x.sequences), to(x.residual_out)};
}

Step to(const assay_step& x) {
  return {to(x.residual),     to(x.gate),      to(x.conv), to(x.history), to(x.sequences),
          to(x.residual_out), to(x.workspace), !x.draft,   to(x.normed),  !x.without_residual};
}

Hash to(const assay_hash& x) {
  return {to(x.multipliers), to(x.moduli), to(x.offsets), x.vocabulary, x.eos};
}

template <typename T>
auto to(const T* pointer) {
  return to(given(pointer));
}

template <typename Function, typename... Arguments>
assay_status call(Function function, const Arguments*... arguments) {
  return guarded([&] { function(to(arguments)...); });
}

}  // namespace
}  // namespace assay::ple

namespace ple = assay::ple;
using ple::call;
using ple::guarded;
using ple::to;

const char* assay_ple_error(void) { return ple::last_error.data(); }

assay_status assay_ple_moe_combine(const assay_experts* experts, const assay_tensor* block,
                                   const assay_execution* execution) {
  return call(ple::moe_combine, experts, block, execution);
}

assay_status assay_ple_write(const assay_tensor* block, const assay_write* write,
                             const assay_execution* execution) {
  return call(ple::write, block, write, execution);
}

assay_status assay_ple_grouped_norm(const assay_tensor* residual, const assay_norm* norm,
                                    const assay_execution* execution) {
  return call(ple::grouped_norm, residual, norm, execution);
}

assay_status assay_ple_gate(const assay_tensor* residual, const assay_gate* gate,
                            const assay_gated* out, const assay_execution* execution) {
  return call(ple::gate, residual, gate, out, execution);
}

assay_status assay_ple_write_norm(const assay_tensor* block, const assay_write* write,
                                  const assay_norm* norm, const assay_execution* execution) {
  return call(ple::write_norm, block, write, norm, execution);
}

assay_status assay_ple_combine_write_norm(const assay_experts* experts, const assay_write* write,
                                          const assay_norm* norm,
                                          const assay_execution* execution) {
  return call(ple::combine_write_norm, experts, write, norm, execution);
}

assay_status assay_ple_write_gate(const assay_tensor* block, const assay_write* write,
                                  const assay_gate* gate, const assay_gated* out,
                                  const assay_execution* execution) {
  return call(ple::write_gate, block, write, gate, out, execution);
}

assay_status assay_ple_combine_write_gate(const assay_experts* experts, const assay_write* write,
                                          const assay_gate* gate, const assay_gated* out,
                                          const assay_execution* execution) {
  return call(ple::combine_write_gate, experts, write, gate, out, execution);
}

assay_status assay_ple_mix(const assay_mix* mix, const assay_execution* execution) {
  return call(ple::mix, mix, execution);
}

assay_status assay_ple_conv_residual(const assay_conv_residual* conv,
                                     const assay_execution* execution) {
  return call(ple::conv_residual, conv, execution);
}

assay_status assay_ple_step(const assay_step* step, const assay_execution* execution) {
  return call(ple::step, step, execution);
}

assay_status assay_ple_update_history(const assay_tensor* normed, const assay_sequences* sequences,
                                      const assay_tensor* history,
                                      const assay_execution* execution) {
  return guarded([&] {
    ple::update_history({to(normed), to(sequences), to(history)}, to(execution));
  });
}

assay_status assay_ple_ngram_rows(const assay_tensor* ids, const assay_hash* hash,
                                  const assay_tensor* context, const assay_sequences* sequences,
                                  const assay_tensor* rows, const assay_execution* execution) {
  return guarded([&] {
    ple::ngram_rows({to(ids), to(hash), to(context), to(sequences), to(rows)}, to(execution));
  });
}

assay_status assay_ple_update_context(const assay_tensor* ids, const assay_sequences* sequences,
                                      const assay_tensor* context, int64_t vocabulary) {
  return assay_ple_update_context_on(ids, sequences, context, vocabulary, nullptr);
}

assay_status assay_ple_update_context_on(const assay_tensor* ids, const assay_sequences* sequences,
                                         const assay_tensor* context, int64_t vocabulary,
                                         const assay_execution* execution) {
  return guarded([&] {
    ple::update_context({to(ids), to(sequences), to(context), vocabulary}, to(execution));
  });
}

assay_status assay_ple_derive_hash(const assay_hash* hash, int64_t layer, uint64_t seed,
                                   int64_t smallest_modulus) {
  return guarded([&] {
    const assay_hash x = ple::given(hash);
    ple::derive_hash({to(x.multipliers), to(x.moduli), to(x.offsets), x.vocabulary, layer, seed,
                      smallest_modulus});
  });
}

assay_status assay_ple_gather(const assay_tensor* table, const assay_tensor* rows,
                              const assay_tensor* embeddings, const assay_execution* execution) {
  return guarded([&] { ple::gather({to(table), to(rows), to(embeddings)}, to(execution)); });
}
