"""Lags that differ between the regions of one modality."""

import warnings
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from assay.msrm._cluster import Client, run_tasks
from assay.msrm._data import Data, Nested, TimeSeries, normalize, walk
from assay.msrm._response import Response
from assay.msrm._wire import Name, Tree
from assay.msrm.bayesian import BayesianMultimodalSRM, SearchConfig


def time_modality(
    data: Data, modality: Name, responses: Mapping[Name, Response], threads: int
) -> Tree:
    """The modality's row of the timing report of a GP with one factor."""
    model = BayesianMultimodalSRM(
        responses=responses, inference="map", search=SearchConfig(starts=1), threads=threads
    )
    with warnings.catch_warnings(action="ignore"):  # the row has the verdict
        row = model.fit(data).timing_report()[modality]
    return row | {"supported": row["supported"] and model.qualified_, "warnings": model.warnings_}


def _time_region(
    job: tuple[Data, Name, Mapping[Name, Response], Mapping[Name, ArrayLike], int], region: Name
) -> Tree:
    data, modality, responses, labels, threads = job
    narrowed: Data = {}
    for participant, run, name, series in walk(data):
        if name == modality:
            own = np.asarray(labels[participant]) == region
            series = TimeSeries(series.values[:, own], series.times, series.mask[:, own])
        if series.mask.any():
            narrowed.setdefault(participant, {}).setdefault(run, {})[name] = series
    return time_modality(narrowed, modality, responses, threads)


def timing_by_region(
    data: Nested,
    modality: Name,
    regions: ArrayLike | Mapping[Name, ArrayLike],
    *,
    responses: Mapping[Name, Response] | None = None,
    threads: int = 0,
    client: Client | None = None,
) -> dict[Name, Tree]:
    """Each region's row of a timing report, from a fit of its own against the other modalities.

    `regions` names the region of each of the modality's features, for everybody or by participant.
    The modality's response is BOLD's unless `responses` has one. A Dask `client` runs the regions.
    """
    data = normalize(data)
    labels = {}
    for participant, _, name, series in walk(data):
        if name != modality:
            continue
        own = regions.get(participant, ()) if isinstance(regions, Mapping) else regions
        labels[participant] = np.asarray(own)
        if labels[participant].shape != series.values.shape[1:]:
            raise ValueError(
                f"The regions must name each feature of {modality!r} of {participant!r}."
            )
    if not labels or all(name == modality for _, _, name, _ in walk(data)):
        raise ValueError(f"The data need {modality!r}, and another modality to measure lags from.")
    names = list(dict.fromkeys(region for own in labels.values() for region in own.tolist()))
    job = data, modality, {modality: Response.preset("bold"), **(responses or {})}, labels, threads
    return dict(zip(names, run_tasks(client, _time_region, job, names), strict=True))
