assay_add_part(ple
  SOURCES c_api.cc checks.cc hash.cc ple.cc cpu/backend.cc cpu/conv.cc cpu/lookup.cc cpu/tokens.cc
    cuda/backend.cc reference/backend.cc
  KERNELS cuda/kernels.cu
  LIBRARIES hwy)
# Fused and unfused kernels agree bit for bit only if the compiler fuses nothing itself.
target_compile_options(assay_ple PRIVATE
  $<IF:$<COMPILE_LANGUAGE:CUDA>,--fmad=false,-ffp-contract=off>)
