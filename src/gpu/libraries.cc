#include "gpu/libraries.h"

#include <fmt/format.h>

#include "gpu/runtime.h"

namespace assay::gpu {

Library::Library(const std::string& name, int major_version) : library_(name, major_version) {
  if (library_.error().empty()) return;
  throw Unavailable(fmt::format(
      "This needs {} of CUDA {}, so install it or add its folder to LD_LIBRARY_PATH ({}).",
      library_.file(), CUDART_VERSION / 1000, library_.error()));
}

Library::Symbol Library::find(const char* symbol) const {
  void* address = library_.find(symbol);
  if (address == nullptr) throw Unavailable(fmt::format("{} has no {}.", library_.file(), symbol));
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
