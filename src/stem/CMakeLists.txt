assay_add_part(stem LIBRARIES fftw fftw3_threads fftw3f_threads hwy)
