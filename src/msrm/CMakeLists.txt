assay_require_header(boost/math/special_functions/gamma.hpp libboost-math-dev)

assay_add_part(msrm
  SOURCES
    algebra.cc archive.cc catalog.cc curve.cc data.cc jobs.cc kernel.cc lag_scan.cc panels.cc
    ranks.cc response.cc scores.cc special.cc cpu/products.cc cuda/products.cc
    r/alternation.cc r/band.cc r/calibration.cc r/convolution.cc r/coordinates.cc r/design.cc
    r/fit.cc r/inference.cc r/latent_prior.cc r/latents.cc r/loadings.cc r/settings.cc
    r/spectral.cc
    gp/covariance.cc gp/design.cc gp/factor.cc gp/layout.cc gp/mixture.cc gp/objective.cc
    gp/optimizer.cc gp/passes.cc gp/path.cc gp/plan.cc gp/planner.cc gp/preconditioner.cc
    gp/prediction.cc gp/priors.cc gp/problem.cc gp/sampler.cc gp/search.cc gp/timing_errors.cc
    gp/timing_moves.cc gp/trades.cc gp/verdict.cc
    reference/convolved.cc reference/dense.cc
  LIBRARIES hwy hwy_contrib lbfgsb)
# The JSON codec is slow to compile and takes no time to run.
set_source_files_properties(archive.cc PROPERTIES COMPILE_OPTIONS -O1)
