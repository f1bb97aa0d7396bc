"""Which scans followed the same stimulus."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from assay.bids._cleaning import Person
from assay.bids._options import Options
from assay.bids._recordings import read_recordings, stimulus_tables
from assay.bids._spaces import Array
from assay.msrm import TimeSeries

STIMULUS = "stimulus"
_ALIKE = 0.9
_BLUR_S = 2
Data = dict[str, dict[str, dict[str, TimeSeries]]]


@dataclass
class Showings:
    """A showing is what msrm calls a run: one stimulus, for all who saw it."""

    step_s: float
    names: dict[str, list[str]]  # by participant, one for each scan
    stimuli: dict[str, TimeSeries]  # by showing
    physiology: dict[str, Data]  # by recording

    @property
    def are_shared(self) -> bool:
        """Whether most scans have others of the same showing."""
        counts = Counter(name for own in self.names.values() for name in own)
        return 2 * sum(count for count in counts.values() if count > 1) > counts.total()

    def as_data(self, people: list[Person], values: list[Array], modality: str) -> Data:
        """Each person's values have a row for each kept volume of all their scans."""
        return {
            person.name: {
                name: {modality: TimeSeries(rows, scan.times)}
                for name, scan, rows in zip(
                    self.names[person.name], person.scans, person.by_scan(own), strict=True
                )
            }
            for person, own in zip(people, values, strict=True)
        }


def as_data(series: dict[str, TimeSeries]) -> Data:
    """Stimuli belong to no one, and so make a participant of their own."""
    return {STIMULUS: {name: {STIMULUS: own} for name, own in series.items()}} if series else {}


def _are_alike(one: pd.DataFrame, other: pd.DataFrame, step_s: float) -> bool:
    """Timing that differs by a logger's jitter is the same. So is timing that is not known."""
    rows = min(len(one), len(other))
    a, b = (x.iloc[:rows].to_numpy(float) for x in (one, other))
    both = np.isfinite(a + b)
    if not both.any():
        return True
    a, b = (gaussian_filter1d(np.where(both, x, 0), _BLUR_S / step_s, axis=0) for x in (a, b))
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    power = (a * a + b * b).sum(axis=0)
    varied = power > 1e-12
    return not varied.any() or np.mean(2 * (a * b).sum(axis=0)[varied] / power[varied]) > _ALIKE


def _series(values: Array, step_s: float, columns: list[str] | None = None) -> TimeSeries:
    return TimeSeries(values, step_s * np.arange(len(values)), np.isfinite(values), columns=columns)


def find_showings(
    people: list[Person], raw: Path, options: Options, warnings: list[str]
) -> Showings:
    scans = [(person.name, scan) for person in people for scan in person.scans]
    step_s = max(0.5, min(scan.step_s for _, scan in scans) / 2)
    recordings = [read_recordings(scan, raw, step_s, options.ignore) for _, scan in scans]
    found = Showings(step_s, {}, {}, {})
    by_label: dict[str, dict[str, list[pd.DataFrame]]] = {}
    for (person, scan), table, own in zip(
        scans, stimulus_tables(recordings, warnings), recordings, strict=True
    ):
        known = by_label.setdefault(scan.run.label, {})
        new = f"{scan.run.label}_order-{len(known) + 1}" if known else scan.run.label
        alike = (
            name
            for name, tables in known.items()
            if _are_alike(next((x for x in tables if len(x)), table), table, step_s)
        )
        name = next(alike, new)
        known.setdefault(name, []).append(table)
        found.names.setdefault(person, []).append(name)
        for kind, values in own.physiology.items():
            if np.isfinite(values).sum() > 1 and np.nanstd(values) > 0:
                scaled = (values - np.nanmean(values)) / np.nanstd(values)
                runs = found.physiology.setdefault(kind, {}).setdefault(person, {})
                runs[name] = {kind: _series(scaled[:, None], step_s)}
    for known in by_label.values():
        for name, tables in known.items():
            mean = pd.concat(tables).groupby(level=0).mean()
            if mean.notna().to_numpy().any():
                found.stimuli[name] = _series(mean.to_numpy(float), step_s, list(mean.columns))
    if split := [label for label, known in by_label.items() if len(known) > 1]:
        warnings.append(
            f"In {', '.join(split)} the stimuli differ between people, so only those with the same "
            "ones share time courses. If everybody saw the same, give --ignore events."
        )
    return found
