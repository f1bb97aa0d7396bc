assay_add_part(density PARTS gpu LIBRARIES hwy)
# A chain's bits must not depend on which copy of a kernel the compiler gave it.
target_compile_options(assay_density PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>)
