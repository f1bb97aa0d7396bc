assay_add_part(jobs EXCLUDE "^(joint|msrm)/" COLD . PARTS io joint report)
add_subdirectory(msrm)
