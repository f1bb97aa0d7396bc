#pragma once

#include <nanobind/stl/string_view.h>

#include "shared.h"
#include "tensors.h"

namespace assay::python {

// One call of a kernel. Python passes its arguments by name, and leaves out those that are absent.
class KernelCall {
 public:
  KernelCall(std::string_view device, int threads, const nb::dict& given)
      : execution_{parse_device(device), threads, 0, answer_signals()},
        given_(given),
        tensors_(execution_.device == Device::cuda) {
    if (const nb::object gpu = find("gpu"); !gpu.is_none()) {
      execution_.gpu = {nb::cast<int>(gpu[0]), PyLong_AsVoidPtr(nb::object(gpu[1]).ptr())};
    }
    if (const nb::object address = find("openmp"); !address.is_none()) {
      execution_.pool = {run_on_openmp, PyLong_AsVoidPtr(address.ptr())};
    }
  }

  Tensor in(const char* name) { return tensors_.in(name, find(name)); }
  MutableTensor out(const char* name) { return tensors_.out(name, find(name)); }
  [[nodiscard]] bool flag(const char* name) const { return find(name).is(Py_True); }

  template <typename T>
  [[nodiscard]] T get(const char* name) const {
    T value{};
    if (nb::try_cast(find(name), value)) return value;
    throw InputError(std::string(name) + " cannot be " + nb::repr(find(name)).c_str() + ".");
  }

  template <typename Kernel, typename... Arguments>
  void run(const Kernel& kernel, const Arguments&... arguments) const {
    const Unlocked unlocked;
    kernel(arguments..., execution_);
  }

 private:
  // `parallel` is GOMP_parallel, which the runtimes of GNU, LLVM and Intel all have.
  static void run_on_openmp(void* parallel, int threads, void (*work)(void*), void* data) {
    using Parallel = void (*)(void (*)(void*), void*, unsigned threads, unsigned flags);
    reinterpret_cast<Parallel>(parallel)(work, data, threads, 0);
  }

  [[nodiscard]] nb::object find(const char* name) const { return given_.get(name, nb::none()); }

  Execution execution_;
  const nb::dict& given_;
  Tensors tensors_;
};

inline void bind_kernel(nb::module_& module, const char* name, void (*body)(KernelCall&)) {
  module.def(name, [body](std::string_view device, int threads, const nb::dict& given) {
    KernelCall call(device, threads, given);
    body(call);
  });
}

}  // namespace assay::python
