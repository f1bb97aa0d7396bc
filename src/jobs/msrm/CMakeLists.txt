assay_add_part(msrm_jobs COLD . PARTS io msrm report)
