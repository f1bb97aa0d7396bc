assay_add_part(ssb PARTS gpu stem LIBRARIES fftw fftw3_threads fftw3f_threads hwy)
