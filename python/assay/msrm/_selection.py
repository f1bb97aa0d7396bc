"""Comparing models on common support, and choosing among them.

A model that fails is recorded as such, and cannot win.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import numpy as np

from assay.msrm._cluster import Client, run_tasks
from assay.msrm._data import Data, Nested, Targets, arranged, normalize, runs_in, walk
from assay.msrm._donors import SOURCES
from assay.msrm._estimator import Affinity, MultimodalSRM
from assay.msrm._sklearn import clone
from assay.msrm._validation import (
    Fold,
    Splitter,
    Weights,
    average,
    check_request,
    common_mask,
    describe_fold,
    held_out,
    make_folds,
    predict_held_out,
    score,
    summarize,
)
from assay.msrm._wire import Tree

Result = TypeVar("Result")
Models = Mapping[str, MultimodalSRM]


@dataclass
class ModelComparisonResult:
    scores: list[Tree]
    predictions: list[Tree]
    errors: list[Tree]
    warnings: list[Tree] = field(default_factory=list)


@dataclass
class ModelSelectionResult:
    best_name: str | None
    best_estimator: MultimodalSRM | None
    scores: list[Tree]
    summary: list[Tree]
    folds: list[Tree]
    predictions: list[Tree]
    source: str
    metric: str
    status: str
    refit_diagnostics: Tree | None = None


@dataclass
class NestedCrossValidationResult:
    scores: list[Tree]
    summary: list[Tree]
    models: list[MultimodalSRM | None]
    folds: list[Tree]
    selections: list[ModelSelectionResult]
    predictions: list[Tree]


def _attempt(work: Callable[[], Result], failure: str) -> tuple[Result | None, Tree, list[Tree]]:
    """The result if there is one, the status, and the warnings."""
    result, status = None, {"status": "ok"}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = work()
        except (ValueError, RuntimeError, ArithmeticError) as error:
            status = {"status": failure, "error": f"{type(error).__name__}: {error}"}
    return (
        result,
        status,
        [{"category": w.category.__name__, "message": str(w.message)} for w in caught],
    )


def _check_models(models: Models) -> None:
    if (
        not isinstance(models, Mapping)
        or not models
        or not all(
            isinstance(name, str) and hasattr(model, "predict") for name, model in models.items()
        )
    ):
        raise ValueError("The models must map names to estimators.")


def _fit(
    name: str, estimator: MultimodalSRM, data: Data, affinity: Affinity | None
) -> tuple[MultimodalSRM | None, Tree]:
    model, status, caught = _attempt(
        partial(clone(estimator).fit, data, affinity=affinity), "fit_failed"
    )
    return model, status | {
        "candidate": name,
        "train_runs": sorted(runs_in(data), key=str),
        "converged": model is not None and model.converged_,
        "objective": model.objective_history_[-1] if model else np.nan,
        "restarts": model.restart_diagnostics_ if model else [],
        "preprocessing": model.preprocessing_ if model else {},
        "warnings": caught,
    }


def _compare(
    models: Mapping[str, MultimodalSRM | Tree],
    data: Data,
    targets: Targets,
    sources: Sequence[str],
    **tags: object,
) -> ModelComparisonResult:
    """In place of a model that could not be fitted stands its status."""
    result = ModelComparisonResult([], [], [])
    found = {}
    for name, model in models.items():
        if isinstance(model, dict):
            result.errors.append(
                {"model": name, "source": None, "status": model["status"], "error": model["error"]}
            )
            continue
        for source in sources:
            own, status, caught = _attempt(
                partial(predict_held_out, model, data, targets, source), "prediction_failed"
            )
            result.warnings += [{"model": name, "source": source, **row} for row in caught]
            if own is None:
                result.errors.append({"model": name, "source": source, **status})
            else:
                found[name, source] = own
    failures = {
        row["model"]: {"status": row["status"], "error": row["error"]} for row in result.errors
    }
    for participant, run, modality, truth in walk(held_out(data, targets)):
        key = participant, run, modality
        mask = common_mask(truth, [own[key] for own in found.values()])
        for name in models:
            for source in sources:
                series = found.get((name, source), {}).get(key)
                values = series.values if series else np.full_like(truth.values, np.nan)
                row = {"model": name, "candidate": name, "source": source, **tags}
                row |= failures.get(name, {"status": "ok"})
                result.scores.append(row | score(key, truth, values, mask & (name not in failures)))
                result.predictions.append(
                    row
                    | {
                        "subject": participant,
                        "run": run,
                        "modality": modality,
                        "truth": truth.values,
                        "times": truth.times,
                        "observation_mask": truth.mask,
                        "common_mask": mask,
                        "values": values,
                        "valid": series.valid if series else np.zeros(len(mask), bool),
                        "used_sources": series.metadata["used_sources"] if series else [],
                    }
                )
    return result


def compare_models(
    models: Models, data: Nested, *, targets: Targets, sources: Sequence[str] = SOURCES
) -> ModelComparisonResult:
    """Scores fitted models on the entries that all of them can predict."""
    _check_models(models)
    check_request(targets, sources)
    data = normalize(data)
    for model in models.values():  # so that the truth has the predictions' order of features
        data = arranged(data, getattr(model, "_columns", {}))
    return _compare(models, data, targets, sources)


@dataclass(frozen=True)
class _Selection:
    candidates: Models
    targets: Targets
    source: str
    metric: str
    affinity: Affinity | None
    weights: Weights
    folds: list[Fold]

    def __post_init__(self) -> None:
        _check_models(self.candidates)
        check_request(self.targets, [self.source], self.weights, self.metric)

    def try_fold(self, index: int) -> tuple[ModelComparisonResult, list[Tree]]:
        train, test = self.folds[index]
        fits = {
            name: _fit(name, own, train, self.affinity) for name, own in self.candidates.items()
        }
        models = {name: model or record for name, (model, record) in fits.items()}
        compared = _compare(models, test, self.targets, [self.source], fold=index)
        for error in compared.errors:
            fits[error["model"]][1].update(status=error["status"], error=error["error"])
        return compared, [
            record | describe_fold(index, self.folds[index]) for _, record in fits.values()
        ]

    def judge(self, name: str, scores: list[Tree], records: list[Tree]) -> Tree:
        rows = [row for row in scores if row["candidate"] == name]
        own = [record for record in records if record["candidate"] == name]
        value = average(rows, self.metric, self.weights)
        failed = [record["fold"] for record in own if record["status"] != "ok"]
        return {
            "candidate": name,
            "eligible": bool(np.isfinite(value)) and not failed,
            "score": value,
            "expected_rows": len(rows),
            "defined_rows": sum(bool(np.isfinite(row[self.metric])) for row in rows),
            "failed_folds": failed,
            "unfinished_folds": [
                r["fold"] for r in own if r["status"] != "fit_failed" and not r["converged"]
            ],
        }

    def run(self, refit_on: Data | None, client: Client | None = None) -> ModelSelectionResult:
        tried = run_tasks(client, _Selection.try_fold, self, range(len(self.folds)))
        scores = [row for compared, _ in tried for row in compared.scores]
        records = [record for _, own in tried for record in own]
        predictions = [row for compared, _ in tried for row in compared.predictions]
        summary = [self.judge(name, scores, records) for name in self.candidates]
        sign = 1 if self.metric == "mse" else -1
        ranked = sorted(
            (sign * row["score"], row["candidate"]) for row in summary if row["eligible"]
        )
        name = ranked[0][1] if ranked else None
        status = "ok" if ranked else "no_eligible_candidate"
        model = refit = None
        if name is not None and refit_on is not None:
            model, refit = _fit(name, self.candidates[name], refit_on, self.affinity)
            status = "ok" if model else "refit_failed"
        return ModelSelectionResult(
            name,
            model,
            scores,
            summary,
            records,
            predictions,
            self.source,
            self.metric,
            status,
            refit,
        )


def select_model(
    candidates: Models,
    data: Nested,
    *,
    targets: Targets,
    source: str = "both",
    metric: str = "r2",
    cv: Splitter | None = None,
    affinity: Affinity | None = None,
    evaluation_weights: Weights = None,
    refit: bool = True,
    n_jobs: int = 1,
    client: Client | None = None,
) -> ModelSelectionResult:
    """The candidate with the best held-out score; a tie goes to the first name in order."""
    data = normalize(data)
    selection = _Selection(candidates, targets, source, metric, affinity, evaluation_weights, [])
    return replace(selection, folds=make_folds(data, cv, targets)).run(
        data if refit else None, client
    )


def _outer_fold(
    job: tuple[list[_Selection], list[Fold], Sequence[str]], index: int
) -> tuple[ModelSelectionResult, ModelComparisonResult]:
    selections, folds, sources = job
    train, test = folds[index]
    chosen = selections[index].run(train)
    error = (chosen.refit_diagnostics or {}).get("error", "No candidate had a score in every fold.")
    model = chosen.best_estimator or {"status": chosen.status, "error": error}
    return chosen, _compare(
        {chosen.best_name or "": model}, test, selections[index].targets, sources, fold=index
    )


def nested_cross_validate(
    candidates: Models,
    data: Nested,
    *,
    targets: Targets,
    source: str = "both",
    metric: str = "r2",
    sources: Sequence[str] = SOURCES,
    outer_cv: Splitter | None = None,
    inner_cv: Splitter | None = None,
    affinity: Affinity | None = None,
    evaluation_weights: Weights = None,
    n_jobs: int = 1,
    client: Client | None = None,
) -> NestedCrossValidationResult:
    """Selects within each outer fold's training runs, and scores the choice on its test runs."""
    data = normalize(data)
    check_request(targets, sources)
    selection = _Selection(candidates, targets, source, metric, affinity, evaluation_weights, [])
    if outer_cv is None and len(runs_in(data)) < 3:
        raise ValueError("Nested cross-validation needs three runs or more.")
    folds = make_folds(data, outer_cv, targets)
    inner = [replace(selection, folds=make_folds(train, inner_cv, targets)) for train, _ in folds]
    results = run_tasks(client, _outer_fold, (inner, folds, sources), range(len(folds)))
    scores = [row for _, compared in results for row in compared.scores]
    records = [
        describe_fold(index, folds[index])
        | {
            "candidate": chosen.best_name,
            "status": compared.errors[0]["status"] if compared.errors else "ok",
            "converged": chosen.best_estimator is not None and chosen.best_estimator.converged_,
            "errors": compared.errors,
            "warnings": compared.warnings,
            "refit_diagnostics": chosen.refit_diagnostics,
        }
        for index, (chosen, compared) in enumerate(results)
    ]
    failed = [record["fold"] for record in records if record["status"] != "ok"]
    summary = [summarize(scores, own, evaluation_weights, skip_undefined=False) for own in sources]
    return NestedCrossValidationResult(
        scores,
        [row | {"expected_rows": row["n_scores"], "failed_folds": failed} for row in summary],
        [chosen.best_estimator for chosen, _ in results],
        records,
        [chosen for chosen, _ in results],
        [row for _, compared in results for row in compared.predictions],
    )
