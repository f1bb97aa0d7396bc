assay_add_part(ssb COLD "^fit/" PARTS gpu stem LIBRARIES fftw fftw3_threads fftw3f_threads hwy)
