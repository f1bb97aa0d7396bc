# How a part becomes the target assay::<part>, and how the parts are installed.

include(CMakePackageConfigHelpers)
include(${CMAKE_CURRENT_LIST_DIR}/AssayEmbed.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/AssaySimd.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/AssaySources.cmake)
set(ASSAY_PACKAGE_DIR ${CMAKE_INSTALL_LIBDIR}/cmake/assay)

# What code inside the project needs.
add_library(assay_internal INTERFACE)
target_include_directories(assay_internal INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(assay_internal INTERFACE ${ASSAY_SIMD_DEFINITIONS})
target_link_libraries(assay_internal INTERFACE assay_dep::eigen assay_dep::json)

# Makes assay::<part> of every source in the calling folder and below, but for those that match
# EXCLUDE and the engine's cases. It uses the other PARTS and the system's LIBRARIES. The sources
# that match COLD take no time to run.
function(assay_add_part part)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXCLUDE;COLD" "PARTS;LIBRARIES")
  assay_require_for(${part})
  assay_find_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
  list(FILTER sources EXCLUDE REGEX "^cases/")
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX "${arg_EXCLUDE}")
  endif()
  add_library(assay_${part} STATIC)
  assay_add_sources(assay_${part} SOURCES ${sources} COLD "${arg_COLD}")
  add_library(assay::${part} ALIAS assay_${part})
  if(NOT part STREQUAL "core")
    list(PREPEND arg_PARTS core)
  endif()
  set_target_properties(assay_${part} PROPERTIES EXPORT_NAME ${part})
  target_compile_features(assay_${part} PUBLIC cxx_std_20)
  target_include_directories(assay_${part} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  set_property(GLOBAL APPEND PROPERTY ASSAY_PARTS ${part})
  set_property(GLOBAL APPEND_STRING PROPERTY ASSAY_PART_USES "set(_assay_${part}_uses ${arg_PARTS})\n")
  list(APPEND arg_LIBRARIES fmt)
  list(TRANSFORM arg_LIBRARIES PREPEND assay_dep::)
  list(TRANSFORM arg_PARTS PREPEND assay::)
  target_link_libraries(assay_${part}
    PUBLIC ${arg_PARTS} PRIVATE $<BUILD_INTERFACE:assay_internal> ${arg_LIBRARIES})
endfunction()

function(assay_install_package)
  get_property(ASSAY_PARTS GLOBAL PROPERTY ASSAY_PARTS)
  get_property(ASSAY_PART_USES GLOBAL PROPERTY ASSAY_PART_USES)
  foreach(part IN LISTS ASSAY_PARTS)
    install(TARGETS assay_${part} EXPORT assay-${part})
    install(EXPORT assay-${part} NAMESPACE assay:: DESTINATION ${ASSAY_PACKAGE_DIR})
  endforeach()
  install(DIRECTORY include/assay TYPE INCLUDE)
  configure_file(cmake/assayConfig.cmake.in assayConfig.cmake @ONLY)
  write_basic_package_version_file(assayConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES cmake/AssayDependencies.cmake ${PROJECT_BINARY_DIR}/assayConfig.cmake
                ${PROJECT_BINARY_DIR}/assayConfigVersion.cmake
          DESTINATION ${ASSAY_PACKAGE_DIR})
endfunction()
