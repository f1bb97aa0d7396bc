"""Recordings going in, and series coming out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from assay import _msrm
from assay.msrm._wire import Flags, Floats, Name, Tree, label

DEFAULT_RUN = "run-01"


def frozen(values: ArrayLike, dtype: type = float) -> NDArray[Any]:
    array: NDArray[Any] = np.array(values, dtype=dtype, order="C")
    array.setflags(write=False)
    return array


def assign(instance: object, **values: object) -> None:
    """Sets a frozen dataclass's fields."""
    for name, value in values.items():
        object.__setattr__(instance, name, value)


def checked_times(times: ArrayLike) -> Floats:
    vector = frozen(times)
    if vector.ndim != 1 or not np.isfinite(vector).all() or (np.diff(vector) <= 0).any():
        raise ValueError("Times must be a vector, finite and strictly increasing.")
    return vector


@dataclass(frozen=True, eq=False, init=False)
class TimeSeries:
    """Values, time by feature, with times in seconds and a mask that is True where observed.

    It is checked when it is used, so that an error can name its participant, run and modality.
    Features that have names, from `columns` or from a data frame, are matched by them.
    """

    values: Floats
    times: Floats
    mask: Flags
    columns: tuple[str, ...] = ()

    def __init__(
        self,
        values: ArrayLike,
        times: ArrayLike,
        mask: ArrayLike | None = None,
        *,
        columns: Sequence[str] | None = None,
    ) -> None:
        if np.iscomplexobj(values):
            raise ValueError("The values must be real.")
        if mask is not None and np.asarray(mask).dtype != bool:
            raise ValueError("The mask must be Boolean.")
        if mask is None:
            mask = ~np.ma.getmaskarray(np.ma.asarray(values))
        assign(self, values=frozen(values), times=frozen(times), mask=frozen(mask, bool))
        names = tuple(getattr(values, "columns", ()) if columns is None else columns)
        if any(names) and all(isinstance(name, str) for name in names):
            if (len(names),) != self.values.shape[1:]:
                raise ValueError(f"There are {len(names)} names for values of {self.values.shape}.")
            assign(self, columns=names)


Data: TypeAlias = dict[Name, dict[Name, dict[Name, TimeSeries]]]
Nested: TypeAlias = Mapping[Name, Mapping[Name, Any]]
Stream: TypeAlias = tuple[str, str, str, Floats, Floats, Flags | None]
Targets: TypeAlias = Mapping[Name, Sequence[Name]]
# The features' names, by the labels of a participant and a modality.
Columns: TypeAlias = dict[tuple[str, str], tuple[str, ...]]


def normalize(data: Nested, keep: Callable[[Name, Name, Name], bool] | None = None) -> Data:
    """As participant, run, modality. What `keep` turns down is not even looked at."""
    if not isinstance(data, Mapping) or not data:
        raise ValueError("The data must map participants to their runs, and cannot be empty.")
    result: Data = {}
    depths = set()
    for participant, entries in data.items():
        if keep is not None and isinstance(entries, Mapping) and not entries:
            continue  # such as one who is only to be predicted
        if not isinstance(entries, Mapping) or not entries:
            raise ValueError(f"The participant {participant!r} has no runs or modalities.")
        has_runs = all(isinstance(entry, Mapping) for entry in entries.values())
        depths.add(has_runs)
        for run, modalities in (entries if has_runs else {DEFAULT_RUN: entries}).items():
            if not modalities:
                raise ValueError(f"The run {run!r} of {participant!r} is empty; leave it out.")
            for modality, series in modalities.items():
                if keep is not None and not keep(participant, run, modality):
                    continue
                if not isinstance(series, TimeSeries):
                    raise ValueError(f"{_describe(participant, run, modality)} is no TimeSeries.")
                result.setdefault(participant, {}).setdefault(run, {})[modality] = series
    if len(depths) > 1:
        raise ValueError("Either every participant has a level of runs, or none has.")
    return arranged(result, {})


def columns_in(data: Data) -> Columns:
    return {(label(p), label(m)): own.columns for p, _, m, own in walk(data) if own.columns}


def arranged(data: Data, fitted: Columns) -> Data:
    """With named features in their `fitted` order, or else in that of their first run."""
    wanted = {pair: (names, "the model") for pair, names in fitted.items()}
    result: Data = {}
    for participant, run, modality, series in walk(data):
        if series.columns and series.mask.shape == series.values.shape:
            owner = f"run {run!r} of {modality!r} of {participant!r}"
            pair = label(participant), label(modality)
            names, first = wanted.setdefault(pair, (series.columns, owner))
            if names != series.columns:
                order = _msrm.match_columns(names, first, series.columns, owner, False)
                values, mask = series.values[:, order], series.mask[:, order]
                series = TimeSeries(values, series.times, mask, columns=names)
        result.setdefault(participant, {}).setdefault(run, {})[modality] = series
    return result


def _describe(participant: Name, run: Name, modality: Name) -> str:
    return f"The stream of participant {participant!r}, run {run!r}, modality {modality!r}"


def walk(data: Data) -> Iterator[tuple[Name, Name, Name, TimeSeries]]:
    for participant, runs in data.items():
        for run, modalities in runs.items():
            for modality, series in modalities.items():
                yield participant, run, modality, series


def names_in(data: Data) -> list[Name]:
    return [name for entry in walk(data) for name in entry[:3]]


def runs_in(data: Nested) -> list[Name]:
    return list(dict.fromkeys(run for runs in data.values() for run in runs))


def merge(first: Data, second: Data) -> Data:
    return {name: first.get(name, {}) | second.get(name, {}) for name in first | second}


def to_streams(data: Data) -> list[Stream]:
    streams = []
    for participant, run, modality, series in walk(data):
        values, times, mask = series.values, series.times, series.mask
        where = _describe(participant, run, modality)
        if values.size == 0:
            raise ValueError(f"{where} is empty; leave it out.")
        if values.ndim != 2 or times.ndim != 1 or mask.shape != values.shape:
            raise ValueError(
                f"{where} needs values and a mask that are time by feature, and a vector of times; "
                f"their shapes are {values.shape}, {mask.shape} and {times.shape}."
            )
        names = label(participant), label(run), label(modality)
        streams.append((*names, values, times, None if mask.all() else mask))
    return streams


_STREAM_KEYS = ("participant", "run", "modality", "values", "times", "mask")


def to_stored(data: Data) -> list[Tree]:
    return [dict(zip(_STREAM_KEYS, stream, strict=True)) for stream in to_streams(data)]


def from_stored(stored: Sequence[Tree], names: Mapping[str, Name], columns: Columns) -> Data:
    data: Data = {}
    for entry in stored:
        participant, run, modality, values, times, mask = (entry[key] for key in _STREAM_KEYS)
        runs = data.setdefault(names[participant], {})
        observed = None if mask is None else mask != 0
        series = TimeSeries(values, times, observed, columns=columns.get((participant, modality)))
        runs.setdefault(names[run], {})[names[modality]] = series
    return data


def target_pairs(targets: Targets) -> list[tuple[Name, Name]]:
    if not isinstance(targets, Mapping) or not targets:
        raise ValueError("The targets must map participants to lists of modalities.")
    for participant, modalities in targets.items():
        if isinstance(modalities, str) or not modalities or len(set(modalities)) < len(modalities):
            raise ValueError(
                f"The targets of {participant!r} must be a list of distinct modalities."
            )
    return [(participant, name) for participant, names in targets.items() for name in names]


def split_runs(data: Nested, runs: Sequence[Name]) -> tuple[Data, Data]:
    """The data without the named runs, and the data of those runs."""
    if unknown := set(runs) - set(runs_in(normalize(data))):
        raise ValueError(f"The data has no run {next(iter(unknown))!r}.")
    return (
        normalize(data, lambda _, run, __: run not in runs),
        normalize(data, lambda _, run, __: run in runs),
    )


def blanked(values: ArrayLike, valid: Flags, axis: int = 0) -> Floats:
    """A frozen copy, with NaN wherever the time along `axis` is not valid."""
    array = np.array(values, dtype=float, order="C")
    if valid.dtype != bool or array.shape[axis : axis + valid.ndim] != valid.shape:
        raise ValueError("`valid` must be Boolean, with one entry for each time.")
    np.moveaxis(array, axis, 0)[~valid] = np.nan
    array.setflags(write=False)
    return array


@dataclass(frozen=True, eq=False)
class SeriesResult:
    """Time by factor or feature, with NaN where not valid."""

    values: Floats
    times: Floats
    valid: Flags
    metadata: Tree = field(default_factory=dict)

    def __post_init__(self) -> None:
        times, values = checked_times(self.times), blanked(self.values, np.asarray(self.valid))
        if values.ndim != 2 or len(values) != len(times):
            raise ValueError("The values must have one row for each time.")
        assign(self, values=values, times=times, valid=frozen(self.valid, bool))


@dataclass(frozen=True, eq=False)
class PosteriorSeriesResult(SeriesResult):
    std: Floats | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.std is None or np.shape(self.std) != self.values.shape:
            raise ValueError("`std` must have the shape of the values.")
        assign(self, std=blanked(self.std, self.valid))
