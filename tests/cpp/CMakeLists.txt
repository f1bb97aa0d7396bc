assay_require(gtest "gtest_main;gmock" "libgtest-dev and libgmock-dev")

include(GoogleTest)
function(assay_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name})
  assay_add_sources(${name} SOURCES ${arg_SOURCES} COLD .)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} assay_internal
    assay_dep::fmt assay_dep::gtest assay_dep::hwy assay_dep::tbb)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
endfunction()

file(GLOB tests CONFIGURE_DEPENDS *_test.cc)
list(FILTER tests EXCLUDE REGEX "/gpu_test.cc$")
assay_add_tests(assay_tests
  SOURCES ${tests}
  LIBRARIES assay::density assay::jobs assay::msrm_jobs assay::ple assay::simulate assay_cases)

assay_add_tests(assay_gpu_tests
  SOURCES gpu_test.cc
  LIBRARIES assay::density assay::msrm assay::ple assay::simulate assay::ssb assay_cases
    assay_dep::fftw)
target_sources(assay_gpu_tests PRIVATE gpu_emulator.cc)
set_source_files_properties(gpu_emulator.cc PROPERTIES COMPILE_OPTIONS "-O2;-fno-strict-aliasing")

add_executable(assay_tpe_densities tpe_densities.cc)
target_compile_options(assay_tpe_densities PRIVATE -O1)
target_link_libraries(assay_tpe_densities PRIVATE assay::ssb assay_internal)

add_executable(assay_receive_only receive_only.cc)
target_link_libraries(assay_receive_only PRIVATE assay::live assay_internal)

enable_language(C)
add_executable(assay_c_test ple_c_test.c)
target_link_libraries(assay_c_test PRIVATE assay::ple m)
add_test(NAME Ple.CInterface COMMAND assay_c_test)
