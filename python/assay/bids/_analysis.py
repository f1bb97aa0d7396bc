"""The steps from a folder of scans to a folder of maps."""

import warnings
from collections.abc import Callable
from dataclasses import asdict, replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from assay.bids import _lags, _shared
from assay.bids._cleaning import Person, prepare_person
from assay.bids._options import Options
from assay.bids._outputs import Outputs, staged_outputs
from assay.bids._report import Findings, make_report
from assay.bids._showings import Showings, find_showings
from assay.bids._spaces import Array, Space, choose_places
from assay.bids._study import find_raw_dataset, find_runs, space_of
from assay.msrm._cluster import Client, run_tasks

_LOADINGS = "The regression of each standardised signal on the shared time courses."
_PREDICTION = "The correlation of each signal with its prediction from others, at held-out times."
_LEAST_PREDICTION = 0.05


def _measure_person(shared: tuple[Array, bool], task: tuple[Any, ...]) -> tuple[Any, ...]:
    return *_shared.map_person(*task), _lags.summarise_regions(task[0], *shared)


def _mean(maps: list[Array]) -> Array:
    with warnings.catch_warnings(action="ignore"):  # of places that no one has
        return np.asarray(np.nanmean(maps, axis=0))


def _measure(
    people: list[Person],
    showings: Showings,
    labels: Array,
    factors: int,
    client: Client,
    threads: int,
    progress: Callable[[str], None],
) -> tuple[Findings, list[Array], list[Array]]:
    progress("Finding the shared time courses, and predicting held-out times.")
    material = _shared.gather(people, showings, factors, threads)
    courses = _shared.find_courses(replace(material, threads=0))
    held_out = run_tasks(client, _shared.hold_out, material, range(_shared.FOLDS))
    tasks = []
    for person in people:
        names = showings.names[person.name]
        folds = [
            material.fold_of(name, x.times) for name, x in zip(names, person.scans, strict=True)
        ]
        own = [
            {name: paths[name] for name in names if name in paths}
            for paths in (courses, *(fold[person.name] for fold in held_out))
        ]
        tasks.append((person, names, np.concatenate(folds), own[0], own[1:]))
    measured = run_tasks(client, _measure_person, (labels, showings.are_shared), tasks)
    loadings, predictions, summaries = map(list, zip(*measured, strict=True))

    # A factor's sign is arbitrary, so it is the one under which most places rise with it.
    signs = np.where(np.nansum(_mean(loadings), axis=0) < 0, -1, 1)
    loadings = [own * signs for own in loadings]
    courses = {name: replace(x, values=x.values * signs) for name, x in courses.items()}

    progress("Measuring each region's lag.")
    regions = _lags.time_regions(people, summaries, showings, client, threads)
    reference = "the stimuli" if showings.stimuli else "the mean of the other regions"
    found = Findings(
        people,
        courses,
        _mean(loadings),
        _mean(predictions),
        {x.name: float(_mean(list(own))) for x, own in zip(people, predictions, strict=True)},
        _spread(regions, "peak_delay", labels),
        f"This is how many seconds each region's response peaks after {reference}.",
        regions,
        _lags.time_physiology(showings, courses, client, threads),
        [],
    )
    return found, loadings, predictions


def _spread(regions: pd.DataFrame, column: str, labels: Array) -> Array:
    return np.array(regions[column].where(regions["supported"]).reindex(labels), float)


def _doubts(found: Findings, showings: Showings) -> list[str]:
    doubts = []
    if not showings.stimuli:
        doubts.append(
            "No events or stimulus recordings with timing were found, so lags are relative to the "
            "other regions. If there are some, give their dataset as --bids-dir."
        )
    if not (found.prediction > _LEAST_PREDICTION).any():
        doubts.append("No place is predicted at held-out times, so the factors describe noise.")
    if unsupported := int((~found.regions["supported"]).sum()):
        doubts.append(
            f"The data do not support the lags of {unsupported} of {len(found.regions)} regions."
        )
    weak = found.physiology.index[~found.physiology["supported"]]
    return doubts + [f"The data do not support the lag of {name}." for name in weak]


def _write_group(
    found: Findings, space: Space, labels: Array, outputs: Outputs, task: str, stem: str
) -> None:
    outputs.write_map(f"group/{stem}_desc-loadings", space, found.loadings, Description=_LOADINGS)
    outputs.write_map(
        f"group/{stem}_desc-prediction", space, found.prediction, Description=_PREDICTION
    )
    error = _spread(found.regions, "standard_error", labels)
    for name, values, meaning in (
        ("lag", found.lag, f"{found.lag_meaning} It is NaN where the data do not support it."),
        ("lagerror", error, "The standard error of the lag."),
    ):
        outputs.write_map(
            f"group/{stem}_desc-{name}", space, values, np.nan, Description=meaning, Units="s"
        )
    space.write_labels(
        outputs.path(f"group/{stem}_desc-regions_dseg{space.label_extension}"), labels
    )
    in_seconds = {name: {"Units": "s"} for name in ("peak_delay", "standard_error", "rivals")}
    outputs.write_table(f"group/{stem}_desc-regions_dseg", found.regions, **in_seconds)
    if len(found.physiology):
        outputs.write_table(f"group/{task}_desc-physio_timing", found.physiology, **in_seconds)
    for name, series in found.courses.items():
        columns = [f"factor_{k + 1}" for k in range(series.values.shape[1])]
        outputs.write_table(
            f"group/{task}_{name}_desc-shared_timeseries",
            pd.DataFrame(series.values, pd.Index(series.times, name="time"), columns)[series.valid],
            SamplingFrequency=1 / (series.times[1] - series.times[0]),
            StartTime=series.times[0],
        )


def analyse(
    options: Options,
    client: Client | None = None,
    threads: int = 0,
    progress: Callable[[str], None] = lambda _: None,
) -> dict[str, Any]:
    """Writes the maps and the report, and returns a summary with any "warnings".

    A Dask `client` runs the people, the folds and the regions, each on at most `threads`.
    """
    notes: list[str] = []
    raw = find_raw_dataset(options)
    runs = find_runs(options, raw, notes)
    space, labels = choose_places(runs, options)
    task = f"task-{runs[0].entities['task']}"
    stem = "_".join(filter(None, [task, space_of(runs[0].bold)]))
    with staged_outputs(options, raw) as outputs:
        progress(f"Cleaning {len(runs)} scans.")
        by_person = [list(own) for _, own in groupby(runs, lambda run: run.participant)]
        people = run_tasks(client, prepare_person, (space, options, outputs.scratch), by_person)
        notes += [text for person in people for text in person.warnings]
        if not (people := [person for person in people if person.scans]):
            raise ValueError(f"No scan is left. {notes[-1]}")
        showings = find_showings(people, raw, options, notes)
        if len(people) < 2 and not showings.stimuli:
            raise ValueError(
                "One participant alone shares nothing, unless there are events or stimuli."
            )
        if labels is None:
            labels = _lags.find_regions(people, options.regions)
        found, loadings, predictions = _measure(
            people, showings, labels, options.factors, client, threads, progress
        )
        found.warnings = notes + _doubts(found, showings)

        progress("Writing the maps and the report.")
        _write_group(found, space, labels, outputs, task, stem)
        for person, own, predicted in zip(people, loadings, predictions, strict=True):
            start = f"{person.name}/func/{person.name}_{stem}"
            outputs.write_map(f"{start}_desc-loadings", space, own, Description=_LOADINGS)
            outputs.write_map(f"{start}_desc-prediction", space, predicted, Description=_PREDICTION)
        report = f"{stem}_report.html"
        outputs.path(report).write_text(make_report(options.task, found, space), "utf-8")
        summary: dict[str, Any] = {
            "participants": showings.names,
            "places": len(labels),
            "regions": len(found.regions),
            "supported_regions": int(found.regions["supported"].sum()),
            "report": report,
            "warnings": found.warnings,
        }
        given = {key: getattr(x, "name", x) for key, x in asdict(options).items()}
        outputs.write_json(f"group/{stem}_summary.json", summary | {"options": given})
    return summary
