assay_add_part(core COLD fields LIBRARIES tbb)
target_compile_definitions(assay_core PRIVATE ASSAY_VERSION="${PROJECT_VERSION}")
