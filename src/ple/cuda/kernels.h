#pragma once

#include "ple/cuda/conv.h"
#include "ple/cuda/lookup.h"
#include "ple/cuda/tokens.h"

namespace assay::ple::cuda {

template <Layout... kLayout>
using KernelsOf =
    gpu::List<Tokens<kLayout>..., Convolve<kLayout>..., gpu::ForEach<ShiftHistory<kLayout>>...,
              gpu::ForEach<MixQuad>, gpu::ForEach<HashHead>, gpu::ForEach<ShiftContext>,
              gpu::ForEach<GatherQuad>>;
using Kernels = KernelsOf<Layout::any, Layout::float32, Layout::bfloat16>;

}  // namespace assay::ple::cuda
