#include "gpu/libraries.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "gpu/runtime.h"

namespace assay::gpu {

Library::Library(const std::string& name, int major_version)
    : file_(fmt::format("lib{}.so.{}", name, major_version)),
      handle_(dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ != nullptr) return;
  throw Unavailable(fmt::format(
      "This needs {} of CUDA {}, so install it or add its folder to LD_LIBRARY_PATH ({}).", file_,
      CUDART_VERSION / 1000, dlerror()));
}

Library::Symbol Library::find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) throw Unavailable(fmt::format("{} has no {}.", file_, symbol));
  return {address};
}

const Cufft& Cufft::get() {
  static const Cufft kLibrary;
  return kLibrary;
}

const Cublas& Cublas::get() {
  static const Cublas kLibrary;
  return kLibrary;
}

const Cusolver& Cusolver::get() {
  static const Cusolver kLibrary;
  return kLibrary;
}

void open_libraries() {
  Cufft::get();
  Cublas::get();
  Cusolver::get();
}

}  // namespace assay::gpu
