assay_require(cli11 CLI11 libcli11-dev)

add_executable(assay_command arguments.cc main.cc qualify.cc terminal.cc)
if(ASSAY_FILES)
  target_sources(assay_command PRIVATE compare.cc info.cc msrm_fit.cc msrm_manifest.cc
    msrm_predict.cc msrm_summary.cc simulate.cc ssb.cc verify.cc)
  target_link_libraries(assay_command PRIVATE assay::jobs $<TARGET_NAME_IF_EXISTS:assay_msrm_jobs>)
else()
  target_compile_definitions(assay_command PRIVATE ASSAY_WITHOUT_FILES)
endif()
set_target_properties(assay_command PROPERTIES
  OUTPUT_NAME assay RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# CLI11 is most of the compile time and none of the run time.
target_compile_options(assay_command PRIVATE -O1)
target_link_libraries(assay_command PRIVATE
  assay::msrm assay::qualify assay::report assay::simulate assay::ssb assay_cases
  assay_dep::cli11 assay_dep::fmt assay_dep::json)

if(SKBUILD)
  install(TARGETS assay_command DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS assay_command)
endif()

add_executable(assay_demo EXCLUDE_FROM_ALL arguments.cc main.cc terminal.cc info.cc simulate.cc ssb.cc)
set_target_properties(assay_demo PROPERTIES OUTPUT_NAME assay RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/demo)
set_source_files_properties(main.cc PROPERTIES COMPILE_DEFINITIONS $<$<STREQUAL:$<TARGET_PROPERTY:NAME>,assay_demo>:ASSAY_DEMO>)
target_compile_options(assay_demo PRIVATE -O1)
target_link_libraries(assay_demo PRIVATE assay::jobs assay::simulate assay_internal assay_dep::cli11 assay_dep::fmt)
