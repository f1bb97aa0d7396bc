assay_add_part(core SOURCES
  array_frames.cc byte_order.cc context.cc execution.cc frames.cc memory.cc version.cc)
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS ASSAY_VERSION="${PROJECT_VERSION}")
