assay_add_part(density
  SOURCES density.cc cpu/backend.cc cpu/backward.cc cpu/build.cc cpu/forward.cc cpu/product.cc
    cuda/backend.cc reference/backend.cc
  KERNELS cuda/kernels.cu
  LIBRARIES hwy)
# A chain's bits must not depend on which copy of a kernel the compiler gave it.
target_compile_options(assay_density PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>)
