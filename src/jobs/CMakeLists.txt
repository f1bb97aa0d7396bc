assay_add_part(jobs EXCLUDE ^msrm/ COLD . PARTS io report ssb)
add_subdirectory(msrm)
