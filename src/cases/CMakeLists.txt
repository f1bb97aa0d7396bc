# Runs the engines' cases for `assay qualify` and `assay bench`. They see the engines' internals, so
# this is linked into the command and the tests, and not installed.
add_library(assay_cases STATIC)
assay_find_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
foreach(engine density msrm ple ptycho ssb)
  assay_find_sources(plans ${PROJECT_SOURCE_DIR}/src/${engine}/cases)
  list(APPEND sources ${plans})
  target_link_libraries(assay_cases PRIVATE assay::${engine})
endforeach()
assay_add_sources(assay_cases SOURCES ${sources} COLD ^suite)
target_link_libraries(assay_cases
  PUBLIC assay::gpu assay::qualify assay_internal
  PRIVATE assay::simulate assay_dep::fmt assay_dep::hwy)
