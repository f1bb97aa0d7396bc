"""Shared response models for recordings on different clocks, with multimodalsrm 0.2.0's names."""

from assay import __version__
from assay.msrm import bayesian
from assay.msrm._alignment import temporal_isc, time_segment_matching
from assay.msrm._data import PosteriorSeriesResult, SeriesResult, TimeSeries, split_runs
from assay.msrm._estimator import MultimodalSRM
from assay.msrm._inspection import KernelEstimate, LagScan, peak_delay, scan_lags
from assay.msrm._jobs import fit_manifest, predict_manifest
from assay.msrm._kernels import BatemanSCR, DoubleGamma, Gamma, Gaussian, Identity, SampledKernel
from assay.msrm._regions import timing_by_region
from assay.msrm._response import KernelPrior, Normal, Response
from assay.msrm._selection import (
    ModelComparisonResult,
    ModelSelectionResult,
    NestedCrossValidationResult,
    compare_models,
    nested_cross_validate,
    select_model,
)
from assay.msrm._storage import load
from assay.msrm._validation import CrossValidationResult, LeaveOneRunOut, cross_validate

__all__ = [
    "BatemanSCR",
    "CrossValidationResult",
    "DoubleGamma",
    "Gamma",
    "Gaussian",
    "Identity",
    "KernelEstimate",
    "KernelPrior",
    "LagScan",
    "LeaveOneRunOut",
    "ModelComparisonResult",
    "ModelSelectionResult",
    "MultimodalSRM",
    "NestedCrossValidationResult",
    "Normal",
    "PosteriorSeriesResult",
    "Response",
    "SampledKernel",
    "SeriesResult",
    "TimeSeries",
    "__version__",
    "bayesian",
    "compare_models",
    "cross_validate",
    "fit_manifest",
    "load",
    "nested_cross_validate",
    "peak_delay",
    "predict_manifest",
    "scan_lags",
    "select_model",
    "split_runs",
    "temporal_isc",
    "time_segment_matching",
    "timing_by_region",
]
