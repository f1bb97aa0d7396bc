assay_add_part(jobs EXCLUDE ^msrm/ COLD . PARTS io report ssb)
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/msrm/CMakeLists.txt)
  add_subdirectory(msrm)
endif()
