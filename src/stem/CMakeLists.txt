assay_add_part(stem LIBRARIES hwy)
