"""Cross-validation over runs, and its scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from assay import _msrm
from assay.msrm._cluster import Client, run_tasks
from assay.msrm._data import (
    Data,
    Nested,
    SeriesResult,
    Targets,
    TimeSeries,
    normalize,
    runs_in,
    split_runs,
    target_pairs,
    to_streams,
    walk,
)
from assay.msrm._donors import SOURCES
from assay.msrm._estimator import Affinity, MultimodalSRM
from assay.msrm._sklearn import clone
from assay.msrm._wire import Flags, Floats, Name, Tree

METRICS = ("correlation", "mse", "r2")
Weights = Mapping[Name, float] | None
Fold = tuple[Data, Data]


class Splitter(Protocol):
    def split(self, data: Data) -> Iterator[Fold]: ...


class LeaveOneRunOut:
    """Holds out one run at a time, for everybody."""

    def split(self, data: Nested) -> Iterator[Fold]:
        runs = runs_in(normalize(data))
        if len(runs) < 2:
            raise ValueError("Leaving one run out needs two runs or more.")
        return (split_runs(data, [run]) for run in runs)

    def get_n_splits(self, data: Nested) -> int:
        return len(list(self.split(data)))


@dataclass
class CrossValidationResult:
    scores: list[Tree]
    summary: list[Tree]
    models: list[MultimodalSRM]
    folds: list[Tree]


def make_folds(data: Data, splitter: Splitter | None, targets: Targets) -> list[Fold]:
    folds = [(normalize(a), normalize(b)) for a, b in (splitter or LeaveOneRunOut()).split(data)]
    if not folds:
        raise ValueError("The splitter gave no folds.")
    for train, test in folds:
        if set(runs_in(train)) & set(runs_in(test)):
            raise ValueError("No run may be in both the training and the test side of a fold.")
        held_out(test, targets)
    return folds


def describe_fold(index: int, fold: Fold) -> Tree:
    train, test = (sorted(runs_in(side), key=str) for side in fold)
    return {"fold": index, "train_runs": train, "test_runs": test}


def check_request(
    targets: Targets, sources: Sequence[str], weights: Weights = None, metric: str = "r2"
) -> None:
    modalities = {modality for _, modality in target_pairs(targets)}
    if not sources or len(set(sources)) < len(sources) or not set(sources) <= set(SOURCES):
        raise ValueError("The sources must be distinct, and from within, across and both.")
    if metric not in METRICS:
        raise ValueError(f"The metric must be correlation, mse or r2, not {metric!r}.")
    if weights is not None and not (
        set(weights) == modalities
        and min(weights.values()) >= 0
        and abs(sum(weights.values()) - 1) <= 1e-8
    ):
        raise ValueError(
            "The evaluation_weights must share 1 among exactly the targets' modalities."
        )


def held_out(data: Data, targets: Targets) -> Data:
    truths = normalize(data, lambda participant, _, name: name in targets.get(participant, ()))
    if not truths:
        raise ValueError(f"None of the targets was observed in the runs {runs_in(data)}.")
    return truths


def predict_held_out(
    model: MultimodalSRM, data: Data, targets: Targets, source: str
) -> dict[tuple[Name, Name, Name], SeriesResult]:
    """At the targets' own times."""
    truths = held_out(data, targets)
    times = {
        participant: {run: {name: x.times for name, x in own.items()} for run, own in runs.items()}
        for participant, runs in truths.items()
    }
    found = model.predict(data, targets=targets, source=source, times=times)
    return {(p, run, name): found[p][run][name] for p, run, name, _ in walk(truths)}


def common_mask(truth: TimeSeries, predictions: Sequence[SeriesResult]) -> Flags:
    mask = truth.mask.copy()
    for prediction in predictions:
        mask &= prediction.valid.reshape(len(mask), -1)
    return mask


def score(key: tuple[Name, Name, Name], truth: TimeSeries, predicted: Floats, mask: Flags) -> Tree:
    participant, run, modality = key
    streams = to_streams(
        {participant: {run: {modality: TimeSeries(truth.values, truth.times, mask)}}}
    )
    correlation, r2, mse, observations, timestamps, no_r, no_r2 = _msrm.score_prediction(
        streams, predicted
    )
    metrics = {"correlation": correlation, "mse": mse, "r2": r2}
    return {
        "subject": participant,
        "run": run,
        "modality": modality,
        **metrics,
        "n_observations": observations,
        "n_timestamps": timestamps,
        "undefined_features": {"correlation": no_r, "r2": no_r2},
        "undefined": [name for name, value in metrics.items() if np.isnan(value)],
    }


def average(rows: Sequence[Tree], metric: str, weights: Weights) -> float:
    """Over the rows, or over the modalities' means with their weights. NaN spreads."""
    if weights is None:
        return float(np.mean([row[metric] for row in rows])) if rows else np.nan
    shares = {name: weight for name, weight in weights.items() if weight > 0}
    means = [
        average([row for row in rows if row["modality"] == name], metric, None) for name in shares
    ]
    return float(np.average(means, weights=list(shares.values()))) if shares else np.nan


def summarize(rows: Sequence[Tree], source: str, weights: Weights, *, skip_undefined: bool) -> Tree:
    own = [row for row in rows if row["source"] == source]
    summary: Tree = {"source": source, "n_scores": len(own)}
    for metric in METRICS:
        defined = [row for row in own if np.isfinite(row[metric])]
        shares = weights
        if skip_undefined and weights is not None:
            shares = {row["modality"]: weights[row["modality"]] for row in defined}
        summary[metric] = average(defined if skip_undefined else own, metric, shares)
        summary[f"{metric}_defined_scores"] = len(defined)
    return summary


def _validate_fold(
    job: tuple[MultimodalSRM, list[Fold], Targets, Sequence[str], Affinity | None], index: int
) -> tuple[list[Tree], MultimodalSRM]:
    estimator, folds, targets, sources, affinity = job
    train, test = folds[index]
    model = clone(estimator).fit(train, affinity=affinity)
    found = {source: predict_held_out(model, test, targets, source) for source in sources}
    rows = []
    for participant, run, modality, truth in walk(held_out(test, targets)):
        key = participant, run, modality
        mask = common_mask(truth, [own[key] for own in found.values()])
        rows += [
            {"fold": index, "source": source, **score(key, truth, own[key].values, mask)}
            for source, own in found.items()
        ]
    return rows, model


def cross_validate(
    estimator: MultimodalSRM,
    data: Nested,
    *,
    targets: Targets,
    sources: Sequence[str] = SOURCES,
    cv: Splitter | None = None,
    affinity: Affinity | None = None,
    evaluation_weights: Weights = None,
    n_jobs: int = 1,
    client: Client | None = None,
) -> CrossValidationResult:
    """Refits on each fold, and scores the targets on the entries that every source can predict.

    A Dask `client` runs the folds.
    """
    check_request(targets, sources, evaluation_weights)
    folds = make_folds(normalize(data), cv, targets)
    job = estimator, folds, targets, sources, affinity
    results = run_tasks(client, _validate_fold, job, range(len(folds)))
    rows = [row for own, _ in results for row in own]
    models = [model for _, model in results]
    return CrossValidationResult(
        rows,
        [summarize(rows, source, evaluation_weights, skip_undefined=True) for source in sources],
        models,
        [
            describe_fold(i, fold) | {"converged": models[i].converged_}
            for i, fold in enumerate(folds)
        ],
    )
