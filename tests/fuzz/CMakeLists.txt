# Without ASSAY_FUZZ it is only compiled, so that it keeps up with the readers.
if(ASSAY_FUZZ)
  add_executable(assay_fuzz readers.cc)
  target_link_options(assay_fuzz PRIVATE -fsanitize=fuzzer)
else()
  add_library(assay_fuzz OBJECT readers.cc)
endif()
target_link_libraries(assay_fuzz PRIVATE assay::live assay_internal)
