assay_require_header(boost/random/mersenne_twister.hpp libboost-dev)
assay_add_part(simulate LIBRARIES fftw fftw3_threads fftw3f_threads hwy)
