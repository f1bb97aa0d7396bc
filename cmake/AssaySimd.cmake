# Sets ASSAY_SIMD_DEFINITIONS, which choose the instruction sets that the kernels are compiled for.

# Each of Highway's targets costs a compile of every kernel. They keep vectors in arrays, which SVE
# and RVV do not allow.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  # Every such processor has NEON. With dispatch at run time, Highway 1.0 would demand AES too.
  set(ASSAY_SIMD_DEFINITIONS HWY_COMPILE_ONLY_STATIC TOOLCHAIN_MISS_SYS_AUXV_H
    "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
  return()
endif()
# A processor without AVX2 runs the scalar kernels, and later sets add nothing that they use.
set(ASSAY_SIMD_DEFINITIONS "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_EMU128|HWY_SCALAR))")

# Highway is asked, and not the compiler through -march=native, so the kernels are the very ones
# that dispatch would choose and the rest of the code is unchanged.
if(ASSAY_ONE_TARGET)
  assay_require(hwy libhwy libhwy-dev)
  if(NOT ASSAY_BEST_TARGET)
    try_run(probe_status probe_built SOURCE_FROM_CONTENT best_target.cc [[
        #include <hwy/targets.h>
        #include <cstdio>
        int main() {
          const long long usable = hwy::SupportedTargets() & HWY_TARGETS;
          std::printf("%lld", usable & -usable);
        }]]
      COMPILE_DEFINITIONS "'-D${ASSAY_SIMD_DEFINITIONS}'" LINK_LIBRARIES assay_dep::hwy
      COMPILE_OUTPUT_VARIABLE log RUN_OUTPUT_VARIABLE best)
    if(NOT probe_built OR NOT probe_status EQUAL 0)
      message(FATAL_ERROR "assay cannot ask Highway for this machine's instruction set:\n${log}")
    endif()
    set(ASSAY_BEST_TARGET ${best} CACHE INTERNAL "Highway's bit for this machine's best target")
  endif()
  list(APPEND ASSAY_SIMD_DEFINITIONS HWY_COMPILE_ONLY_STATIC
    HWY_BASELINE_TARGETS=${ASSAY_BEST_TARGET}LL)
endif()
