assay_require(cli11 CLI11 libcli11-dev)

# A program is the commands that its file in programs/ lists. They take no time to run.
function(assay_add_program target program)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${target})
  assay_add_sources(${target} COLD . SOURCES
    help.cc main.cc terminal.cc typed_values.cc ${arg_SOURCES} programs/${program}.cc)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE
    ${arg_LIBRARIES} assay::report assay_internal assay_dep::cli11 assay_dep::fmt)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME assay RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

if(ASSAY_FILES)
  set(scan_commands info.cc live.cc ptycho.cc scan_request.cc simulate.cc ssb.cc view.cc)
  assay_add_program(assay_command whole
    SOURCES ${scan_commands} compare.cc export.cc msrm_fit.cc msrm_predict.cc qualify.cc verify.cc
    LIBRARIES assay::live assay::msrm_jobs assay::simulate assay_cases)
  assay_add_program(assay_demo demo SOURCES ${scan_commands} LIBRARIES assay::live assay::simulate)
  set_target_properties(assay_demo PROPERTIES
    EXCLUDE_FROM_ALL ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/demo)
else()
  assay_add_program(assay_command without_files SOURCES qualify.cc LIBRARIES assay_cases)
endif()

if(SKBUILD)
  install(TARGETS assay_command DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS assay_command)
endif()
