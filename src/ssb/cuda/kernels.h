#pragma once

#include "ssb/cuda/corrected_sum.h"
#include "ssb/cuda/table.h"

namespace assay::ssb::cuda {

using Kernels =
    gpu::List<MeasureAgreement, BinSidebands, gpu::ForEach<CountsToFloats>, gpu::ForEach<WeighCell>,
              gpu::ForEach<AddPower>, gpu::ForEach<GatherValue>, gpu::ForEach<AddCorrected>,
              gpu::ForEach<CorrectPixel>, gpu::ForEach<AddArgument>>;

}  // namespace assay::ssb::cuda
