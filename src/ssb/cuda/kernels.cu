#include "gpu/entries.h"
#include "ssb/cuda/kernels.h"

template const void* assay::gpu::find_entry<assay::ssb::cuda::Kernels>(int);
