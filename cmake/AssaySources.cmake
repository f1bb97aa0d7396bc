# How sources are grouped and optimised. Headers are half of a typical file's compile time, so with
# ASSAY_UNITY the files of a folder are compiled as one.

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
  set(compiled)
  set(units)
  foreach(source IN LISTS arg_SOURCES)
    get_filename_component(path ${source} ABSOLUTE)
    get_filename_component(folder ${path} DIRECTORY)
    get_filename_component(unit ${folder} NAME)
    set(cold FALSE)
    if(arg_COLD AND source MATCHES "${arg_COLD}")
      set(cold TRUE)
      string(APPEND unit _cold)
    endif()
    # Highway compiles a file once for each target by including it again.
    file(STRINGS ${path} includes_itself REGEX "foreach_target" LIMIT_COUNT 1)
    if(source MATCHES "\\.cu$" AND NOT ASSAY_CUDA)
      set_source_files_properties(${source} PROPERTIES LANGUAGE CXX)
    endif()
    if(ASSAY_UNITY AND NOT includes_itself AND NOT source MATCHES "\\.cu$")
      list(APPEND units ${unit})
      string(APPEND ${unit}_text "#include \"${path}\"\n")
      set(source ${CMAKE_CURRENT_BINARY_DIR}/${target}_units/${unit}.cc)
    endif()
    list(APPEND compiled ${source})
    if(cold)
      set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS ${ASSAY_COLD_OPTIMISATION})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES units)
  list(REMOVE_DUPLICATES compiled)
  foreach(unit IN LISTS units)
    file(CONFIGURE OUTPUT ${target}_units/${unit}.cc CONTENT "${${unit}_text}" @ONLY)
  endforeach()
  target_sources(${target} PRIVATE ${compiled})
endfunction()
