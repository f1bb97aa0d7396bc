assay_require(gtest "gtest_main;gmock" "libgtest-dev and libgmock-dev")
assay_require_library(rapidcheck librapidcheck-dev)

include(GoogleTest)
function(assay_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_compile_options(${name} PRIVATE -O1)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} assay_internal
    assay_dep::fmt assay_dep::gtest assay_dep::hwy assay_dep::rapidcheck assay_dep::tbb)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

# The parts that parse files or work in the caller's buffers. They build quickly under the sanitizers.
assay_add_tests(assay_buffer_tests
  SOURCES core_test.cc density_test.cc filters_test.cc io_test.cc ledger_test.cc ple_test.cc
  LIBRARIES assay::density assay::io assay::ple)

assay_add_tests(assay_tests
  SOURCES msrm_test.cc qualify_compare_test.cc qualify_gate_test.cc qualify_statistics_test.cc
    simulate_test.cc ssb_fit_test.cc ssb_formulas_test.cc ssb_parity_test.cc
    ssb_jobs_test.cc stem_cleaning_test.cc stem_read_test.cc tensor_parity_test.cc
  LIBRARIES assay::density assay::jobs assay::msrm assay::ple assay::simulate assay_cases)

assay_add_tests(assay_gpu_tests
  SOURCES gpu_emulator.cc gpu_test.cc
  LIBRARIES assay::density assay::msrm assay::ple assay::simulate assay::ssb assay_cases
    assay_dep::fftw)
set_source_files_properties(gpu_emulator.cc PROPERTIES COMPILE_OPTIONS "-O2;-fno-strict-aliasing")

add_executable(assay_tpe_densities tpe_densities.cc)
target_compile_options(assay_tpe_densities PRIVATE -O1)
target_link_libraries(assay_tpe_densities PRIVATE assay::ssb assay_internal)

enable_language(C)
add_executable(assay_c_test ple_c_test.c)
target_link_libraries(assay_c_test PRIVATE assay::ple m)
add_test(NAME Ple.CInterface COMMAND assay_c_test)
