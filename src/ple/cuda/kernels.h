#pragma once

#include "ple/cuda/conv.h"
#include "ple/cuda/lookup.h"
#include "ple/cuda/tokens.h"

namespace assay::ple::cuda {

using Kernels =
    gpu::List<Tokens, gpu::ForEach<MixQuad>, gpu::ForEach<ConvQuad>, gpu::ForEach<ShiftHistory>,
              gpu::ForEach<HashHead>, gpu::ForEach<ShiftContext>, gpu::ForEach<GatherQuad>>;

}  // namespace assay::ple::cuda
