#include "density/cuda/kernels.h"
#include "gpu/entries.h"

template const void* assay::gpu::find_entry<assay::density::cuda::Kernels>(int);
