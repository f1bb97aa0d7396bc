#pragma once

#include <cublas_v2.h>
#include <cufft.h>
#include <cusolverDn.h>

#include <string>

#include "core/os/shared_library.h"

// NVIDIA's libraries are large and often absent, so each is opened when it is first needed.
namespace assay::gpu {

class Library {
 public:
  // Throws Unavailable.
  Library(const std::string& name, int major_version);

 protected:
  struct Symbol {
    void* address;

    template <typename Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };
  [[nodiscard]] Symbol find(const char* symbol) const;

 private:
  os::SharedLibrary library_;
};

struct Cufft : Library {
  Cufft() : Library("cufft", CUFFT_VER_MAJOR) {}
  static const Cufft& get();

  decltype(&cufftPlanMany) plan_many = find("cufftPlanMany");
  decltype(&cufftSetStream) set_stream = find("cufftSetStream");
  decltype(&cufftExecR2C) real_to_complex = find("cufftExecR2C");
  decltype(&cufftExecC2C) complex_to_complex = find("cufftExecC2C");
  decltype(&cufftDestroy) destroy = find("cufftDestroy");
};

struct Cublas : Library {
  Cublas() : Library("cublas", CUBLAS_VER_MAJOR) {}
  static const Cublas& get();

  decltype(&cublasCreate_v2) create = find("cublasCreate_v2");
  decltype(&cublasSetStream_v2) set_stream = find("cublasSetStream_v2");
  decltype(&cublasSetMathMode) set_math_mode = find("cublasSetMathMode");
  decltype(&cublasGemmEx_64) gemm = find("cublasGemmEx_64");
  decltype(&cublasDdot_v2_64) dot = find("cublasDdot_v2_64");
  decltype(&cublasDtrsm_v2_64) trsm = find("cublasDtrsm_v2_64");
};

struct Cusolver : Library {
  Cusolver() : Library("cusolver", CUSOLVER_VER_MAJOR) {}
  static const Cusolver& get();

  decltype(&cusolverDnCreate) create = find("cusolverDnCreate");
  decltype(&cusolverDnSetStream) set_stream = find("cusolverDnSetStream");
  decltype(&cusolverDnDpotrf_bufferSize) potrf_size = find("cusolverDnDpotrf_bufferSize");
  decltype(&cusolverDnDpotrf) potrf = find("cusolverDnDpotrf");
};

}  // namespace assay::gpu
