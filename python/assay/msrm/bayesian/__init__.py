"""GP-MSRM: the shared path is a Gaussian process, and is integrated out."""

from assay.msrm.bayesian._calibration import ParticipantCalibration
from assay.msrm.bayesian._config import (
    BayesianPriors,
    Prior,
    SamplerConfig,
    SearchConfig,
    SpectralConfig,
)
from assay.msrm.bayesian._fitting import diagnose
from assay.msrm.bayesian._model import BayesianMultimodalSRM
from assay.msrm.bayesian._problem import BayesianProblem, ParameterSubspace
from assay.msrm.bayesian._results import GaussianMixtureSeries, TrajectorySamples
from assay.msrm.bayesian.workflow import (
    TrainingStandardizer,
    capacity_report,
    load_model,
    load_results,
    save_model,
    save_results,
)

__all__ = [
    "BayesianMultimodalSRM",
    "BayesianPriors",
    "BayesianProblem",
    "GaussianMixtureSeries",
    "ParameterSubspace",
    "ParticipantCalibration",
    "Prior",
    "SamplerConfig",
    "SearchConfig",
    "SpectralConfig",
    "TrainingStandardizer",
    "TrajectorySamples",
    "capacity_report",
    "diagnose",
    "load_model",
    "load_results",
    "save_model",
    "save_results",
]
