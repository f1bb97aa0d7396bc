#include "gpu/entries.h"
#include "gpu/kernels.h"

template const void* assay::gpu::find_entry<assay::gpu::Kernels>(int);
