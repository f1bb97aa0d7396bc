# The engines' cases for `assay qualify` and `assay bench`. They see the engines' internals, so this
# is linked into the command and the tests, and not installed.
add_library(assay_cases STATIC density.cc msrm.cc ple.cc ssb.cc ssb_scene.cc suite.cc
  suite_report.cc)
target_link_libraries(assay_cases
  PUBLIC assay::gpu assay::qualify assay_internal
  PRIVATE assay::density assay::msrm assay::ple assay::report assay::simulate assay::ssb
    assay_dep::fmt assay_dep::hwy assay_dep::tbb)
