"""The time courses that people share, and each place's part in them."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.signal import fftconvolve

from assay.bids._cleaning import Person
from assay.bids._showings import Data, Showings, as_data
from assay.bids._spaces import Array
from assay.msrm import DoubleGamma, MultimodalSRM, SeriesResult, TimeSeries

BRAIN = "brain"
FOLDS = 4
_MOST_GROUPS_LEFT_OUT = 10
_RESPONSE_S = 32
# By showing.
Courses = dict[str, SeriesResult]


@dataclass
class Material:
    data: Data
    people: list[str]
    spans: dict[str, tuple[float, float]]
    step_s: float
    factors: int
    threads: int

    def fold_of(self, showing: str, times: Array) -> Array:
        """Each fold holds out one stretch of every showing."""
        first, last = self.spans[showing]
        return np.asarray(FOLDS * (times - first) / (last - first), int).clip(0, FOLDS - 1)

    def fit(self, data: Data) -> MultimodalSRM:
        model = MultimodalSRM(
            self.factors, latent_dt=self.step_s, random_state=0, threads=self.threads
        )
        with warnings.catch_warnings(action="ignore"):  # they are about components, not places
            return model.fit(data)


def _as_bold(series: TimeSeries, step_s: float) -> TimeSeries:
    response = DoubleGamma()(np.arange(0, _RESPONSE_S, step_s))[:, None]
    values = np.where(series.mask, series.values, 0)
    centred = series.mask * (values - values.sum(axis=0) / series.mask.sum(axis=0).clip(1))
    filtered = fftconvolve(centred, response, axes=0)[: len(values)]
    return TimeSeries(filtered, series.times, series.mask)


def gather(people: list[Person], showings: Showings, factors: int, threads: int) -> Material:
    data = showings.as_data(people, [person.components for person in people], BRAIN)
    spans: dict[str, tuple[float, float]] = {}
    for name, streams in (item for runs in data.values() for item in runs.items()):
        first, last = spans.get(name, (np.inf, -np.inf))
        times = streams[BRAIN].times
        spans[name] = min(first, times[0]), max(last, times[-1])
    # The stimuli tie together showings that no one's scans have in common.
    data |= as_data({name: _as_bold(x, showings.step_s) for name, x in showings.stimuli.items()})
    step_s = min(scan.step_s for person in people for scan in person.scans)
    return Material(data, [person.name for person in people], spans, step_s, factors, threads)


def _by_showing(paths: dict[str, Courses]) -> Courses:
    return {name: series for own in paths.values() for name, series in own.items()}


def _at_times(series: SeriesResult, times: Array) -> Array:
    known, values = series.times[series.valid], series.values[series.valid]
    return np.column_stack([np.interp(times, known, x, np.nan, np.nan) for x in values.T])


def find_courses(material: Material) -> Courses:
    """Of unit variance, uncorrelated, and in falling order of how well two halves agree on them."""
    model = material.fit(material.data)
    courses = model.population_latents_
    values = np.concatenate([series.values[series.valid] for series in courses.values()])
    left, sizes, right = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    kept = sizes > 1e-6 * sizes[0]
    turn = right[kept].T / sizes[kept] * np.sqrt(len(left))
    one, other = (
        _by_showing(model.infer_latent({name: material.data[name] for name in half}))
        for half in (list(material.data)[::2], list(material.data)[1::2])
    )
    agreement = np.zeros((kept.sum(), kept.sum()))
    for name in sorted(one.keys() & other.keys()):
        a, b = (np.nan_to_num(_at_times(x[name], courses[name].times)) @ turn for x in (one, other))
        agreement += a.T @ b + b.T @ a
    turn = turn @ np.linalg.eigh(agreement)[1][:, ::-1]
    return {
        name: SeriesResult((x.values - values.mean(axis=0)) @ turn, x.times, x.valid)
        for name, x in courses.items()
    }


def hold_out(material: Material, fold: int) -> dict[str, Courses]:
    """For each person, the courses that the others give under a model that never saw the fold."""
    training: Data = {}
    for person, runs in material.data.items():
        for name, streams in runs.items():
            ((modality, series),) = streams.items()
            mask = series.mask & (material.fold_of(name, series.times) != fold)[:, None]
            if mask.any():
                own = TimeSeries(series.values, series.times, mask)
                training.setdefault(person, {})[name] = {modality: own}
    model = material.fit(training)
    found: dict[str, Courses] = {}
    for first in range(min(len(material.people), _MOST_GROUPS_LEFT_OUT)):
        group = material.people[first::_MOST_GROUPS_LEFT_OUT]
        donors = {name: material.data[name] for name in training if name not in group}
        found |= dict.fromkeys(group, _by_showing(model.infer_latent(donors)) if donors else {})
    return found


def _at_scans(courses: Courses, person: Person, names: list[str]) -> Array:
    """With a constant, and NaN where a showing has no course."""
    width = max((series.values.shape[1] for series in courses.values()), default=0)
    parts = []
    for name, scan in zip(names, person.scans, strict=True):
        rows = np.full((len(scan.times), width + 1), np.nan)
        if (series := courses.get(name)) is not None:
            rows[:, :-1], rows[:, -1] = _at_times(series, scan.times), 1
        parts.append(rows)
    return np.concatenate(parts)


def _regression(design: Array, rows: Array) -> Array:
    """Time by coefficient: values times this are the coefficients that those rows give."""
    used = rows & np.isfinite(design).all(axis=1)
    solver = np.zeros(design.shape, np.float32)
    solver[used] = np.linalg.pinv(design[used], 1e-6).T
    return solver


def map_person(
    person: Person, names: list[str], folds: Array, courses: Courses, held_out: list[Courses]
) -> tuple[Array, Array]:
    """Each place's loadings, and its correlation with its held-out prediction."""
    for_loadings = _regression(_at_scans(courses, person, names), folds >= 0)[:, :-1]
    designs = [_at_scans(own, person, names) for own in held_out]
    solvers = [_regression(design, folds != fold) for fold, design in enumerate(designs)]
    loadings, correlations = [], []
    for chunk in person.chunks():
        sums = np.zeros((3, len(chunk)))
        for fold, (design, solver) in enumerate(zip(designs, solvers, strict=True)):
            rows = (folds == fold) & np.isfinite(design).all(axis=1)
            # Without the constant, which in a centred scan is at odds with the rows left out.
            predicted = chunk @ solver[:, :-1] @ design[rows, :-1].T.astype(np.float32)
            seen = chunk[:, rows]
            sums += [
                np.einsum("ij,ij->i", a, b)
                for a, b in ((predicted, seen), (predicted, predicted), (seen, seen))
            ]
        scale = np.sqrt(sums[1] * sums[2])
        correlations.append(sums[0] / np.where(scale > 0, scale, np.nan))
        loadings.append(np.where(chunk.any(axis=1, keepdims=True), chunk @ for_loadings, np.nan))
    return np.concatenate(loadings), np.concatenate(correlations)
