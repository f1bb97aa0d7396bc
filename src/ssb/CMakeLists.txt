assay_add_part(ssb
  SOURCES
    aperture.cc backend.cc budget.cc model.cc restore.cc result.cc reuse.cc sampling.cc ssb.cc
    validate.cc views.cc
    scan/bad_frames.cc scan/bad_pixels.cc scan/clean.cc scan/descan.cc scan/disk.cc
    scan/frame_kernels.cc scan/neighbours.cc scan/packed_block.cc scan/passes.cc
    scan/pixel_store.cc scan/read.cc scan/selection.cc scan/store_kernels.cc
    fit/aliases.cc fit/branch.cc fit/broad.cc fit/checks.cc fit/constraints.cc fit/depth.cc
    fit/errors.cc fit/fit.cc fit/frequencies.cc fit/grid_search.cc fit/minimize.cc fit/peaks.cc
    fit/refine.cc fit/samples.cc fit/tpe.cc
    image/factor.cc image/inversion.cc image/methods.cc image/rings.cc
    reference/backend.cc reference/densities.cc reference/overlap.cc reference/overlap_kernels.cc
    reference/sample_kernels.cc
    cpu/agreement.cc cpu/backend.cc cpu/corrected_sum.cc cpu/densities.cc cpu/overlap_kernels.cc
    cpu/polynomial.cc cpu/sample_kernels.cc cpu/spectrum.cc cpu/table.cc
    cuda/backend.cc cuda/sample_kernels.cc cuda/spectrum.cc
  KERNELS cuda/kernels.cu
  LIBRARIES fftw fftw3_threads fftw3f_threads hwy lbfgsb)
