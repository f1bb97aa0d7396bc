assay_add_part(jobs SOURCES names.cc ssb.cc ssb_report.cc ssb_summary.cc)
target_link_libraries(assay_jobs PUBLIC assay::io assay::ssb PRIVATE assay::report)
