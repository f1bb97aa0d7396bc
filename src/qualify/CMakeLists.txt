assay_add_part(qualify PARTS report LIBRARIES crypto hwy)
