# How a part becomes the target assay::<part>, and how the parts are installed.

include(CMakePackageConfigHelpers)
set(ASSAY_PACKAGE_DIR ${CMAKE_INSTALL_LIBDIR}/cmake/assay)

# What code inside the project needs. The kernels keep vectors in arrays, which SVE and RVV do not
# allow; Arm uses NEON.
add_library(assay_internal INTERFACE)
target_include_directories(assay_internal INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(assay_internal INTERFACE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
target_link_libraries(assay_internal INTERFACE assay_dep::eigen assay_dep::json)

function(assay_add_part part)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;KERNELS;LIBRARIES")
  assay_require_for(${part})
  add_library(assay_${part} STATIC ${arg_SOURCES} ${arg_KERNELS})
  if(arg_KERNELS AND NOT ASSAY_CUDA)
    set_source_files_properties(${arg_KERNELS} PROPERTIES LANGUAGE CXX)
  endif()
  if(part MATCHES "^(density|msrm|ple|ssb)$")
    target_link_libraries(assay_${part} PRIVATE assay::gpu)
  endif()
  add_library(assay::${part} ALIAS assay_${part})
  set_target_properties(assay_${part} PROPERTIES EXPORT_NAME ${part})
  target_compile_features(assay_${part} PUBLIC cxx_std_20)
  target_include_directories(assay_${part} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  list(APPEND arg_LIBRARIES fmt tbb)
  list(TRANSFORM arg_LIBRARIES PREPEND assay_dep::)
  target_link_libraries(assay_${part} PRIVATE $<BUILD_INTERFACE:assay_internal> ${arg_LIBRARIES})
  if(NOT part STREQUAL "core")
    target_link_libraries(assay_${part} PUBLIC assay::core)
  endif()
  set_property(GLOBAL APPEND PROPERTY ASSAY_PARTS ${part})
endfunction()

function(assay_install_package)
  get_property(ASSAY_PARTS GLOBAL PROPERTY ASSAY_PARTS)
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
