#pragma once

#include "assay/ple/ple.h"
#include "core/threads.h"

namespace assay::ple {

struct Shape {
  Index tokens;
  Index streams;
  Index width;
  ElementType type;
};

// The kernels that treat each token alone: combine, then write, then norm or gate. A stage that is
// null is skipped, and `block` or `residual` stands for its result.
struct Chain {
  const Experts* experts = nullptr;
  Tensor block = {};
  MutableTensor block_out = {};
  const Write* write = nullptr;
  Tensor residual = {};
  const Norm* norm = nullptr;
  const Gate* gate = nullptr;
  const Gated* gated = nullptr;
};

inline constexpr Index kQuantisedValues = 32;
inline constexpr Index kQuantisedBytes = 18;

// The arguments have been checked.
struct Backend {
  template <typename Arguments>
  using Kernel = void (*)(const Arguments&, const Shape&, const Threads&);

  Kernel<Chain> chain;
  Kernel<Mix> mix;
  Kernel<ConvResidual> conv_residual;
  Kernel<UpdateHistory> update_history;
  Kernel<Step> step;
  Kernel<NgramRows> ngram_rows;  // the streams are the heads
  Kernel<Gather> gather;
  Kernel<UpdateContext> update_context;
  Kernel<Linear> linear = nullptr;  // a GPU has its BLAS
};

const Backend& reference_backend();
const Backend& cpu_backend();
const Backend& cuda_backend();

// It only copies, so the reference and the CPU share it.
void shift_context(const UpdateContext& x, const Shape& shape, const Threads& threads);

}  // namespace assay::ple
