#include "core/os/shared_library.h"

#include <dlfcn.h>
#include <fmt/format.h>

namespace assay::os {

SharedLibrary::SharedLibrary(const std::string& name, int major_version)
    : file_(fmt::format("lib{}.so.{}", name, major_version)),
      handle_(dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL)),
      error_(handle_ == nullptr ? dlerror() : "") {}

void* SharedLibrary::find(const char* symbol) const {
  return handle_ == nullptr ? nullptr : dlsym(handle_, symbol);
}

}  // namespace assay::os
