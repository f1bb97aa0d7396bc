# Sets ASSAY_CUDA if there is a toolkit, and then makes CUDA ready.

include(CheckLanguage)
if(NOT DEFINED ASSAY_CUDA)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER AND NOT ASSAY_SANITIZE)
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_says)
    string(REGEX MATCH "release (1[2-9]|[2-9][0-9])\\." recent_enough "${nvcc_says}")
  endif()
endif()
if(recent_enough)
  set(usable ON)
endif()
option(ASSAY_CUDA "Build the CUDA backends; needs a toolkit of version 12 or later" ${usable})

if(ASSAY_CUDA)
  if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 80-real 90)  # machine code for both, and PTX for later GPUs
  endif()
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)
  set(ASSAY_CUDA_LIBRARY_DIR ${CUDAToolkit_LIBRARY_DIR})
  # CMake 3.25 does not know that nvcc has C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_RUNTIME_LIBRARY None)  # only assay::gpu links it
  set(ptxas -warn-spills)
  if(ASSAY_TESTS)  # another toolkit may spill a register, which must not stop a user's build
    set(ptxas -v,-warn-spills,-Werror)
  endif()
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-Xptxas=${ptxas}>")
endif()
