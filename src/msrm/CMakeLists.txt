assay_require_header(boost/math/special_functions/gamma.hpp libboost-math-dev)
assay_add_part(msrm COLD ^archive PARTS gpu LIBRARIES fftw fftw3_threads fftw3f_threads hwy hwy_contrib)
