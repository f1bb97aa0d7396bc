assay_add_part(joint COLD . PARTS ptycho ssb)
