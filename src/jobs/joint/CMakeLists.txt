assay_add_part(joint COLD . PARTS ptycho ssb LIBRARIES fftw fftw3_threads fftw3f_threads)
