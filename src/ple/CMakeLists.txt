assay_add_part(ple PARTS gpu LIBRARIES hwy)
# Fused and unfused kernels agree bit for bit only if the compiler fuses nothing itself.
target_compile_options(assay_ple PRIVATE
  $<IF:$<COMPILE_LANGUAGE:CUDA>,--fmad=false,-ffp-contract=off>)
