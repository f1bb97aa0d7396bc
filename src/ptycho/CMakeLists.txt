assay_require_header(xxhash.h libxxhash-dev)
assay_add_part(ptycho COLD "^(codec|fields|result)" PARTS stem LIBRARIES fftw fftw3_threads fftw3f_threads hwy)
