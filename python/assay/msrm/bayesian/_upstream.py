"""Reading multimodalsrm's MAP archives: a folder with a manifest, its hash and the arrays."""

import hashlib
import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from assay.msrm._data import TimeSeries
from assay.msrm._kernels import FAMILIES
from assay.msrm._response import Response
from assay.msrm._wire import Floats, Tree
from assay.msrm.bayesian._calibration import ParticipantCalibration
from assay.msrm.bayesian._config import (
    BayesianPriors,
    Prior,
    SamplerConfig,
    SearchConfig,
    SpectralConfig,
)
from assay.msrm.bayesian._model import BayesianMultimodalSRM
from assay.msrm.bayesian._problem import BayesianProblem, Key
from assay.msrm.bayesian._standardizer import TrainingStandardizer

Loaded = tuple[BayesianMultimodalSRM | ParticipantCalibration, TrainingStandardizer | None]

_FORMAT = "personalized-srm-bayesian-map"
_RECORDS: dict[str, Any] = FAMILIES | {
    kind.__name__: kind
    for kind in (
        TimeSeries,
        Response,
        Prior,
        BayesianPriors,
        SearchConfig,
        SamplerConfig,
        SpectralConfig,
        TrainingStandardizer,
    )
}


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _decode(node: Any, arrays: Mapping[str, Any]) -> Any:
    match node:
        case {"type": "array", "name": name}:
            return arrays[name]
        case {"type": "float", "value": value}:
            return float(value)
        case {"type": "dict", "items": items}:
            return {_decode(key, arrays): _decode(value, arrays) for key, value in items}
        case {"type": "list" | "tuple" as kind, "items": items}:
            return (list if kind == "list" else tuple)(_decode(item, arrays) for item in items)
        case {"type": "record", "class": name, "fields": fields} if name in _RECORDS:
            return _RECORDS[name](**{key: _decode(value, arrays) for key, value in fields.items()})
        case dict() | list():
            raise ValueError(f"The archive holds something unknown: {str(node)[:60]}.")
    return node


def _start(
    problem: BayesianProblem, values: Mapping[Key, float], fit: Tree, baseline: float = 0.0
) -> Tree:
    """The archive's optimum, with its objective computed here."""
    x: Floats = np.array([values[name] for name in problem.names])
    found = problem.evaluate(x)
    objective = found["objective"] - baseline
    if not np.isclose(objective, fit["objective"], rtol=1e-6, atol=1e-6):
        warnings.warn(
            f"The archive's objective is {fit['objective']}, but the exact one is {objective}.",
            stacklevel=2,
        )
    saved = fit["map_diagnostics"]
    return {
        "start": 0,
        "parameters": x,
        "objective": objective,
        "negative_log_likelihood": found["nll"],
        "physical_projected_gradient": saved["physical_projected_gradient"],
        "at_bounds": [problem.indices[tuple(name)] for name in saved["boundary_parameters"]],
        "iterations": saved["iterations"],
        "function_evaluations": saved.get("function_evaluations", 0),
        "fallbacks": found["fallbacks"],
        "message": saved["message"],
    }


def _parameters(state: Tree) -> dict[Key, float]:
    return dict(zip(state["parameter_names"], state["fit"]["map_parameters"], strict=True))


def _restore_group(state: Tree) -> BayesianMultimodalSRM:
    model = BayesianMultimodalSRM(**state["constructor"], defaults="multimodalsrm")
    problem = model.problem(state["training"])
    start = _start(problem, _parameters(state), state["fit"])
    record = {"backend": "multimodalsrm", "seconds": state["phase_seconds"]}
    model._install(
        problem, {"starts": [start], "chains": [], "verdict": None, "record": record, "lags": []}
    )
    return model


def _restore(state: Tree) -> Loaded:
    if state.get("kind") != "participant_calibration":
        return _restore_group(state), state["standardizer"]
    group = _restore_group(state["reference"])
    result = ParticipantCalibration(
        group, state["calibration_data"], state["search"], state["seed"]
    )
    values = _parameters(state["reference"]) | _parameters(state)
    result._install(
        [_start(result.problem_, values, state["fit"], group.objective_)], state["phase_seconds"]
    )
    return result, state["standardizer"]


def load_archive(folder: Path) -> Loaded:
    try:
        if (
            digest(folder / "manifest.json")
            != (folder / "manifest.sha256").read_text("utf-8").strip()
        ):
            raise ValueError(f"The manifest in {folder} does not match its hash.")
        manifest = json.loads((folder / "manifest.json").read_bytes())
        if manifest["format"] != _FORMAT or manifest["schema_version"] not in (1, 2):
            raise ValueError(
                f"{folder} is not a MAP or calibration archive, and only those can be read."
            )
        if digest(folder / "arrays.npz") != manifest["arrays_sha256"]:
            raise ValueError(f"The arrays in {folder} do not match their hash.")
        with np.load(folder / "arrays.npz", allow_pickle=False) as arrays:
            return _restore(_decode(manifest["state"], arrays))
    except (OSError, LookupError, TypeError, AttributeError, RecursionError, BadZipFile) as error:
        raise ValueError(f"{folder} is not a whole model archive: {error!r}.") from error
