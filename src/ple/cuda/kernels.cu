#include "gpu/entries.h"
#include "ple/cuda/kernels.h"

template const void* assay::gpu::find_entry<assay::ple::cuda::Kernels>(int);
