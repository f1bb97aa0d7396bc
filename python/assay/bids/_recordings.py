"""Events, stimulus recordings and physiology, on an even clock that starts with the scan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from assay.bids._cleaning import Scan
from assay.bids._files import (
    entities_of,
    inherited,
    number_in,
    numbers,
    read_table,
    reading,
    sidecar,
)
from assay.bids._spaces import Array

# These swing faster than a response, so it is the size of their swings that counts.
_WAVEFORMS = ("cardiac", "respiratory")
_WAVEFORM_WINDOW_S = 6
_MOST_TRIAL_TYPES = 32


@dataclass
class Recordings:
    """Each series has the mean around each time of the clock, or NaN."""

    events: dict[str, Array] | None = None
    stimuli: dict[str, Array] = field(default_factory=dict)
    physiology: dict[str, Array] = field(default_factory=dict)


def _read_events(path: Path, clock: Array, step_s: float) -> dict[str, Array]:
    table = read_table(path, "onset")
    table = table[(table.map(str.strip) != "").any(axis=1)]
    if missing := [name for name in ("onset", "duration") if name not in table]:
        raise ValueError(f"it has no column {missing[0]}.")
    onsets, durations = numbers(table["onset"]), np.nan_to_num(numbers(table["duration"]))
    if (durations < 0).any():
        raise ValueError("a duration is negative.")
    if len(onsets) and not ((onsets < clock[-1]) & (onsets + durations >= 0)).any():
        raise ValueError("none of its events lies within the scan; onsets must be in seconds.")
    # An instant is spread over one step, so that it weighs as much wherever it falls.
    onsets = np.where(durations > 0, onsets, onsets - step_s / 2)
    durations = np.where(durations > 0, durations, step_s)
    kinds = table.get("trial_type", ["event"] * len(table))
    edges = np.append(clock, clock[-1] + step_s) - step_s / 2
    found: dict[str, Array] = {}
    for kind, onset, duration in zip(kinds, onsets, durations, strict=True):
        if np.isfinite(onset):
            series = found.setdefault(kind.strip().casefold(), np.zeros(len(clock)))
            first, end = np.searchsorted(edges, [onset, onset + duration])
            near = slice(max(first - 1, 0), end + 1)
            covered = np.diff(edges[near].clip(onset, onset + duration)) / step_s
            series[near.start : near.start + len(covered)] += covered
    return found


def _on_clock(values: Array, times: Array, clock: Array, step_s: float) -> Array:
    """Each sample holds for half a sample's time on either side."""
    spacing, known = times[1] - times[0], np.isfinite(values)
    ends = np.append(times, times[-1] + spacing) - spacing / 2
    edges = np.append(clock, clock[-1] + step_s) - step_s / 2
    total, covered = (
        np.diff(np.interp(edges, ends, np.append(0, np.cumsum(x)) * spacing))
        for x in (np.where(known, values, 0), known)
    )
    return np.asarray(total / np.where(covered > step_s / 4, covered, np.nan))


def _read_continuous(
    path: Path, fields: Mapping[str, object], clock: Array, step_s: float
) -> dict[str, Array]:
    rate, start = number_in(fields, "SamplingFrequency"), number_in(fields, "StartTime")
    names = fields.get("Columns")
    if rate <= 0 or not isinstance(names, list):
        raise ValueError("its sidecar needs Columns, and a positive SamplingFrequency.")
    table = pd.read_csv(path, sep="\t", header=None, skip_blank_lines=False, low_memory=False)
    if table.shape[1] != len(names):
        raise ValueError(f"it has {table.shape[1]} columns, and its sidecar names {len(names)}.")
    table.columns = pd.Index([str(name).lower() for name in names])
    if list(table.iloc[0].astype(str).str.lower()) == list(table.columns):
        table = table.iloc[1:]
    times = start + np.arange(len(table)) / rate
    if len(times) < 2 or times[-1] <= 0 or times[0] >= clock[-1]:
        raise ValueError("by its sidecar's StartTime, it does not overlap its scan.")
    found = {}
    for name, column in table.drop(columns=["trigger", "timestamp"], errors="ignore").items():
        values = numbers(column)
        if name in _WAVEFORMS:
            window = max(round(_WAVEFORM_WINDOW_S * rate), 2)
            values = pd.Series(values).rolling(window, min_periods=2, center=True).std().to_numpy()
        found[str(name)] = _on_clock(values, times, clock, step_s)
    return found


def read_recordings(scan: Scan, raw: Path, step_s: float, ignore: Sequence[str]) -> Recordings:
    clock = np.arange(0, scan.start_s + scan.volumes * scan.step_s, step_s)
    entities, found = scan.run.entities, Recordings()
    if "events" not in ignore and (tables := inherited(raw, entities, "events.tsv")):
        with reading(tables[-1]):
            found.events = _read_events(tables[-1], clock, step_s)
    for suffix, series in (("stim", found.stimuli), ("physio", found.physiology)):
        paths = [] if suffix in ignore else inherited(raw, entities, f"_{suffix}.tsv*", "recording")
        for label, path in {entities_of(x).get("recording", ""): x for x in paths}.items():
            fields = sidecar(raw, entities | {"recording": label}, suffix)
            with reading(path):
                for name, values in _read_continuous(path, fields, clock, step_s).items():
                    series[f"{name} ({label})" if name in series else name] = values
    return found


def stimulus_tables(found: Sequence[Recordings], warnings: list[str]) -> list[pd.DataFrame]:
    """For each run, all of the study's trial types and stimulus recordings; or else no row."""
    kinds = sorted({kind for own in found for kind in own.events or ()})
    if merged := len(kinds) > _MOST_TRIAL_TYPES:
        warnings.append(f"There are {len(kinds)} trial types, so they were taken as one.")
    tables = []
    for own in found:
        columns = dict(own.stimuli)
        if own.events:
            any_kind = np.sum(list(own.events.values()), axis=0)
            by_kind = {f"event {kind}": own.events.get(kind, 0 * any_kind) for kind in kinds}
            columns |= {"events": any_kind} if merged else by_kind
        tables.append(pd.DataFrame(columns))
    # One event that lasts a whole run, such as a film, has no timing to offer.
    names = sorted({name for x in tables for name in x if x[name].iloc[2:-2].std() > 1e-9})
    return [x.reindex(columns=names).dropna(how="all").reindex(x.index) for x in tables]
