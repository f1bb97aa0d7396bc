assay_add_part(core SOURCES
  added_frames.cc array.cc array_frames.cc atomic_file.cc byte_order.cc context.cc execution.cc
  frame_axes.cc frames.cc memory.cc tensor.cc tensor_checks.cc version.cc)
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS ASSAY_VERSION="${PROJECT_VERSION}")
