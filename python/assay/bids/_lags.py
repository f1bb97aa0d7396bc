"""The delay of each region, and of each physiological recording."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control
from sklearn.cluster import KMeans
from sklearn.utils.extmath import randomized_svd

from assay.bids._cleaning import Person
from assay.bids._shared import BRAIN, Courses
from assay.bids._showings import Data, Showings, as_data
from assay.bids._spaces import Array
from assay.msrm import Gaussian, Response, TimeSeries
from assay.msrm._cluster import Client, run_tasks
from assay.msrm._regions import time_modality

_PATTERNS = 3  # of a region, beside its mean
_LEAST_PLACES_IN_A_REGION = 20
_FALSE_DISCOVERIES = 0.05
_PRESETS = {
    "skin_conductance": ("skin", "eda", "gsr", "scr", "electrodermal"),
    "pupil": ("pupil",),
    "rating": ("rating", "slider"),
}
_COLUMNS = {
    "peak_delay": "peak_delay",
    "peak_standard_error": "standard_error",
    "supported": "supported",
    "p_value": "p_value",
}


def find_regions(people: list[Person], most: int) -> Array:
    """Places whose signals are alike in everybody. The stimuli have no say, or the verdicts on the
    lags would be circular."""
    traits = np.concatenate([person.traits for person in people], axis=1)
    count = min(most, len(traits) // _LEAST_PLACES_IN_A_REGION, len(np.unique(traits[:, 0])))
    return np.asarray(KMeans(max(count, 1), n_init=1, random_state=0).fit_predict(traits) + 1)


def summarise_regions(person: Person, labels: Array, with_patterns: bool) -> dict[int, Array]:
    """Each region's mean and, if other people can tell which of them matter, its main patterns."""
    found = {}
    for label in np.unique(labels[labels > 0]):
        values = person.read(np.flatnonzero(labels == label))
        mean = values.mean(axis=0)
        if not mean.any():
            continue
        count = min(_PATTERNS, int(values.any(axis=1).sum()) - 1) if with_patterns else 0
        patterns = (
            randomized_svd(values - mean, count, n_iter=2, random_state=0)[2] if count else []
        )
        found[int(label)] = np.column_stack([mean, *patterns])
    return found


def _time(threads: int, task: tuple[Data, str, Response]) -> dict[str, object]:
    data, modality, response = task
    row = time_modality(data, modality, {modality: response}, threads)
    rivals = ", ".join(f"{rival['relative_peak_delay']:.2f}" for rival in row["rivals"])
    return {name: row[key] for key, name in _COLUMNS.items()} | {"rivals": rivals or np.nan}


def _table(names: list[object], heading: str, rows: list[dict[str, object]]) -> pd.DataFrame:
    table = pd.DataFrame(rows, pd.Index(names, name=heading), [*_COLUMNS.values(), "rivals"])
    return table.astype({"supported": bool})


def _with_reference(data: Data, reference: Data) -> Data:
    """Only the showings that both have. The two have no participant in common."""
    own, known = ({name for runs in x.values() for name in runs} for x in (data, reference))
    joined = {
        person: {name: streams for name, streams in runs.items() if name in own & known}
        for person, runs in (data | reference).items()
    }
    return {person: runs for person, runs in joined.items() if runs}


def _signals(
    people: list[Person], summaries: list[dict[int, Array]], showings: Showings, label: int
) -> tuple[Data, Data]:
    """A region's, and those that its lag is measured from."""

    def of(chosen: slice, modality: str, pick: Callable[[dict[int, Array]], list[Array]]) -> Data:
        found = [(x, pick(own)) for x, own in zip(people[chosen], summaries[chosen], strict=True)]
        means = [np.mean(parts, axis=0) for _, parts in found if parts]
        return showings.as_data([x for x, parts in found if parts], means, modality)

    def region(own: dict[int, Array]) -> list[Array]:
        return [own[label]] if label in own else []

    if showings.stimuli:
        return of(slice(None), BRAIN, region), as_data(showings.stimuli)
    # From different people, since one person's noise is common to their regions.
    others = of(slice(1, None, 2), "others", lambda own: [own[k][:, :1] for k in own if k != label])
    return of(slice(0, None, 2), BRAIN, region), others


def time_regions(
    people: list[Person],
    summaries: list[dict[int, Array]],
    showings: Showings,
    client: Client,
    threads: int,
) -> pd.DataFrame:
    """After the stimuli, or with none, after the mean of other people's other regions."""
    response = Response.preset("bold") if showings.stimuli else Response(Gaussian(0.5))
    tasks = {}
    for label in sorted({label for own in summaries for label in own}):
        if joined := _with_reference(*_signals(people, summaries, showings, label)):
            tasks[label] = joined, BRAIN, response
    table = _table(list(tasks), "index", run_tasks(client, _time, threads, tasks.values()))
    # Of many regions, some would pass by chance.
    if len(table):
        table["supported"] &= false_discovery_control(table["p_value"]) <= _FALSE_DISCOVERIES
    return table


def _response_of(name: str) -> Response:
    for preset, words in _PRESETS.items():
        if name.startswith(words):
            return Response.preset(preset)
    return Response(Gaussian())


def time_physiology(
    showings: Showings, courses: Courses, client: Client, threads: int
) -> pd.DataFrame:
    """After the stimuli, or with none, after the shared time courses."""
    shared = {name: TimeSeries(x.values[x.valid], x.times[x.valid]) for name, x in courses.items()}
    tasks = {
        name: (joined, name, _response_of(name) if showings.stimuli else Response(Gaussian()))
        for name, data in showings.physiology.items()
        if (joined := _with_reference(data, as_data(showings.stimuli or shared)))
    }
    return _table(list(tasks), "recording", run_tasks(client, _time, threads, tasks.values()))
