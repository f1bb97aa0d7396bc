# How sources are grouped and optimised. Most of a typical file's compile time goes into headers and
# their templates, so with ASSAY_UNITY a target has three units: its kernels, its cold code and the
# rest.

# The sources in `folder` and below, relative to the calling folder.
function(assay_find_sources result folder)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
    ${folder}/*.cc ${folder}/*.cu)
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# Optimising instrumented code is slow, and the tests spend no time in cold code.
if(ASSAY_SANITIZE AND NOT ASSAY_FUZZ)
  set(ASSAY_COLD_OPTIMISATION -O0)
else()
  set(ASSAY_COLD_OPTIMISATION -O1)
endif()

# The sources that match COLD take no time to run, so they are hardly optimised.
function(assay_add_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "COLD" "SOURCES")
  set(units ${CMAKE_CURRENT_BINARY_DIR}/${target}_units)
  set(compiled)
  set(used_kinds)
  foreach(source IN LISTS arg_SOURCES)
    get_filename_component(path ${source} ABSOLUTE)
    file(STRINGS ${path} includes_itself REGEX "foreach_target" LIMIT_COUNT 1)
    if(includes_itself)
      set(kind kernels)
    elseif(arg_COLD AND source MATCHES "${arg_COLD}")
      set(kind cold)
    else()
      set(kind plain)
    endif()
    if(ASSAY_UNITY AND NOT source MATCHES "\\.cu$")
      list(APPEND used_kinds ${kind})
      string(APPEND ${kind}_text "#include \"${path}\"\n")
      set(source ${units}/${kind}.cc)
    elseif(NOT ASSAY_CUDA)
      set_source_files_properties(${source} PROPERTIES LANGUAGE CXX)
    endif()
    list(APPEND compiled ${source})
    if(kind STREQUAL "cold")
      set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS ${ASSAY_COLD_OPTIMISATION})
    endif()
    # Plain x86-64 code has no fused multiply-add. Without it, seeded inputs and the references
    # round alike on ARM.
    if(NOT kind STREQUAL "kernels" AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
      set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS
        $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>)
    endif()
  endforeach()

  # Highway compiles a file for each instruction set by including it again. That file must be the
  # unit, although each source names itself.
  set(name_unit "#undef HWY_TARGET_INCLUDE\n#define HWY_TARGET_INCLUDE \"${units}/kernels.cc\"\n")
  set(kernels_text "${name_unit}#include <hwy/foreach_target.h>\n${kernels_text}${name_unit}")

  list(REMOVE_DUPLICATES used_kinds)
  list(REMOVE_DUPLICATES compiled)
  foreach(kind IN LISTS used_kinds)
    file(CONFIGURE OUTPUT ${units}/${kind}.cc CONTENT "${${kind}_text}" @ONLY)
  endforeach()
  target_sources(${target} PRIVATE ${compiled})
endfunction()
