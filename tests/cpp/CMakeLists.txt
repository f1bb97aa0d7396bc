assay_require(gtest "gtest_main;gmock" "libgtest-dev and libgmock-dev")
assay_require_library(rapidcheck librapidcheck-dev)

add_executable(assay_tests
  core_test.cc density_test.cc filters_test.cc io_test.cc msrm_test.cc ple_test.cc
  qualify_compare_test.cc qualify_gate_test.cc qualify_statistics_test.cc simulate_test.cc
  ssb_cleaning_test.cc ssb_fit_test.cc ssb_formulas_test.cc ssb_parity_test.cc ssb_read_test.cc)
target_compile_options(assay_tests PRIVATE -O1)
target_link_libraries(assay_tests PRIVATE
  assay::density assay::io assay::msrm assay::ple assay::simulate assay::ssb assay_cases
  assay_dep::fmt assay_dep::gtest assay_dep::hwy assay_dep::rapidcheck assay_dep::tbb)

include(GoogleTest)
gtest_discover_tests(assay_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
  PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")

enable_language(C)
add_executable(assay_c_test ple_c_test.c)
target_link_libraries(assay_c_test PRIVATE assay::ple m)
add_test(NAME Ple.CInterface COMMAND assay_c_test)
