"""Standardising, sizing up and saving."""

import json
import tempfile
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import numpy as np

from assay import _msrm
from assay.msrm._base import load_file
from assay.msrm._data import Nested, Targets, from_stored, to_streams, walk
from assay.msrm._donors import without_targets
from assay.msrm._response import Response
from assay.msrm._wire import BAYESIAN, Name, Names, Tree, label
from assay.msrm.bayesian._calibration import ParticipantCalibration
from assay.msrm.bayesian._config import SearchConfig
from assay.msrm.bayesian._model import BayesianMultimodalSRM
from assay.msrm.bayesian._results import GaussianMixtureSeries
from assay.msrm.bayesian._standardizer import TrainingStandardizer
from assay.msrm.bayesian._upstream import Loaded, digest, load_archive

__all__ = [
    "TrainingStandardizer",
    "capacity_report",
    "load_model",
    "load_results",
    "save_model",
    "save_results",
]

Results = dict[tuple[str, ...], GaussianMixtureSeries]
_RESULT_ARRAYS = "component_means", "component_variances", "times", "valid"
_RESULTS_VERSION = 1


def capacity_report(
    data: Nested,
    responses: Mapping[Name, Response] | None = None,
    *,
    max_observations: int = 800,
    targets: Targets | None = None,
) -> Tree:
    """Counts each run's observed values, and those far enough inside it to be scored.

    `within_limit` compares them with `max_observations`, which limits nothing here.
    """
    data = without_targets(data, targets)
    domains = _msrm.run_domains(to_streams(data))
    runs: dict[Name, Tree] = {}
    for participant, run, modality, series in walk(data):
        first, last = domains[label(run)]
        low, high = (
            responses[modality].support_envelope()
            if responses and modality in responses
            else (0, 0)
        )
        slack = 1e-10 * max(1, abs(first), abs(last))
        scored = (series.times >= first + max(high, 0) - slack) & (
            series.times <= last + min(low, 0) + slack
        )
        runs.setdefault(run, {"domain": [first, last], "series": []})["series"].append(
            {
                "subject": participant,
                "modality": modality,
                "rows": len(series.times),
                "features": series.values.shape[1],
                "observed_scalars": int(series.mask.sum()),
                "eligible_scalars": int(series.mask[scored].sum()),
            }
        )
    for own in runs.values():
        for key in ("observed_scalars", "eligible_scalars"):
            own[key] = sum(row[key] for row in own["series"])
        own["one_covariance_bytes"] = 8 * own["eligible_scalars"] ** 2
        own["within_limit"] = 0 < own["eligible_scalars"] <= max_observations
    within = all(own["within_limit"] for own in runs.values())
    return {"max_observations": max_observations, "runs": runs, "within_limit": within}


def _new_path(path: str | PathLike[str]) -> Path:
    target = Path(path)
    if target.exists():
        raise FileExistsError(f"{target} exists, and will not be replaced.")
    target.parent.mkdir(parents=True, exist_ok=True)
    return target


def save_model(
    path: str | PathLike[str],
    model: BayesianMultimodalSRM | ParticipantCalibration,
    *,
    standardizer: TrainingStandardizer | None = None,
) -> None:
    """As `model.save`, but it never replaces a file."""
    model.save(_new_path(path), standardizer=standardizer)


def restore(kind: str, model: Tree, names: Names, extras: Tree) -> Loaded:
    if kind != BAYESIAN:
        raise ValueError(f"This is a model of kind {kind!r}, and not a GP model.")
    group = BayesianMultimodalSRM._restore(model, names, extras)
    stored = model["standardizer"]
    standardizer = (
        TrainingStandardizer._restore(stored, names, extras["columns"]) if stored else None
    )
    if (own := extras.get("calibration")) is None:
        return group, standardizer
    result = ParticipantCalibration(
        group,
        from_stored(own["data"], names, extras["columns"]),
        SearchConfig(**own["search"]),
        own["seed"],
    )
    result._install(own["starts"], own["seconds"])
    return result, standardizer


def load_model(path: str | PathLike[str]) -> Loaded:
    """The model and any standardizer, from assay's file or multimodalsrm's folder."""
    if Path(path).is_dir():
        return load_archive(Path(path))
    with load_file(path) as contents:
        return restore(*contents)


def save_results(
    path: str | PathLike[str], results: Results, *, metadata: Tree | None = None
) -> None:
    """A new folder in multimodalsrm's format. Each key is a participant, run and modality."""
    target = _new_path(path)
    if not results or not all(
        isinstance(key, tuple)
        and [type(part) for part in key] == [str] * 3
        and isinstance(x, GaussianMixtureSeries)
        for key, x in results.items()
    ):
        raise ValueError("The results must map tuples of three strings to GaussianMixtureSeries.")
    entries = [
        {"key": key, "prefix": f"r{i}", "metadata": x.metadata}
        for i, (key, x) in enumerate(results.items())
    ]
    arrays = {
        f"r{i}_{name}": getattr(x, name)
        for i, x in enumerate(results.values())
        for name in _RESULT_ARRAYS
    }
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        (folder := Path(scratch, "results")).mkdir()
        np.savez_compressed(folder / "arrays.npz", **arrays)
        manifest = {
            "schema_version": _RESULTS_VERSION,
            "results": entries,
            "metadata": metadata or {},
            "arrays_sha256": digest(folder / "arrays.npz"),
        }
        text = json.dumps(manifest, indent=2, default=lambda value: np.asarray(value).tolist())
        (folder / "manifest.json").write_text(text, "utf-8")
        folder.rename(target)


def load_results(path: str | PathLike[str]) -> tuple[Results, Tree]:
    """The results, and the metadata saved with them."""
    folder = Path(path)
    manifest = json.loads((folder / "manifest.json").read_bytes())
    if manifest.get("schema_version") != _RESULTS_VERSION or "results" not in manifest:
        raise ValueError(f"{folder} does not hold results in a version that can be read.")
    if digest(folder / "arrays.npz") != manifest["arrays_sha256"]:
        raise ValueError(f"The arrays in {folder} do not match their hash.")
    results = {}
    with np.load(folder / "arrays.npz", allow_pickle=False) as arrays:
        for entry in manifest["results"]:
            own = {name: arrays[f"{entry['prefix']}_{name}"] for name in _RESULT_ARRAYS}
            results[tuple(entry["key"])] = GaussianMixtureSeries(**own, metadata=entry["metadata"])
    return results, manifest["metadata"]
