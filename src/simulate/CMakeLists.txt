assay_add_part(simulate
  SOURCES microscope.cc multislice.cc potential.cc simulation.cc specimen.cc
  LIBRARIES fftw fftw3_threads fftw3f_threads)
