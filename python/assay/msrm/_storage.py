"""Opening saved models."""

from os import PathLike
from pathlib import Path

from assay.msrm._base import load_file
from assay.msrm._estimator import MultimodalSRM
from assay.msrm._wire import REGULARIZED
from assay.msrm.bayesian import BayesianMultimodalSRM, ParticipantCalibration, load_model
from assay.msrm.bayesian.workflow import restore


def load(
    path: str | PathLike[str],
) -> MultimodalSRM | BayesianMultimodalSRM | ParticipantCalibration:
    """Opens a model saved here or by `assay msrm fit`, or a MAP archive of multimodalsrm's."""
    if Path(path).is_dir():
        return load_model(path)[0]
    with load_file(path) as (kind, model, names, extras):
        if kind == REGULARIZED:
            return MultimodalSRM._restore(model, names, extras)
        return restore(kind, model, names, extras)[0]
