// Takes the place of cuda_runtime.cc and libraries.cc in a build without the toolkit.

#include "gpu/runtime.h"

namespace assay::gpu {

void open_libraries() { cuda_runtime(); }

Runtime& cuda_runtime() {
  throw Unavailable("There is no CUDA backend to use, since assay was built without the toolkit.");
}

}  // namespace assay::gpu
