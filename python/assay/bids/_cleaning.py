"""One participant's scans: cleaned, kept on disk, and reduced to components."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
from scipy.fft import dct

from assay.bids._files import number_in, numbers, read_table, reading
from assay.bids._options import Options
from assay.bids._spaces import Array, Space
from assay.bids._study import Run

_USUAL_CONFOUNDS = (
    "trans_?",
    "rot_?",
    "trans_?_derivative1",
    "rot_?_derivative1",
    "csf",
    "white_matter",
)
_LEAST_KEPT_SHARE = 0.4
_LEAST_SPARE_VOLUMES = 20
_LONGEST_REPETITION_S = 60
_MOST_COMPONENTS = 128
_TRAITS = 8
_VALUES_AT_ONCE = 1 << 23


@dataclass
class Scan:
    run: Run
    step_s: float
    times: Array  # of the volumes that are kept
    volumes: int
    start_s: float
    stored: Path  # place by time


@dataclass
class Person:
    name: str
    scans: list[Scan] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    components: Array = field(init=False)  # time by component, over all scans
    traits: Array = field(init=False)  # each place's part in the strongest components
    mean: Array = field(init=False)

    def read(self, places: slice | Array) -> Array:
        """Place by time, over all scans."""
        parts = [np.load(scan.stored, mmap_mode="r")[places] for scan in self.scans]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def chunks(self) -> Iterator[Array]:
        count = max(1, _VALUES_AT_ONCE // sum(len(scan.times) for scan in self.scans))
        return (self.read(slice(i, i + count)) for i in range(0, len(self.mean), count))

    def by_scan(self, rows: Array) -> list[Array]:
        return np.split(rows, np.cumsum([len(scan.times) for scan in self.scans])[:-1])


def _read_confounds(path: Path, volumes: int, options: Options) -> tuple[list[Array], Array]:
    """The regressors, and whether each volume is kept."""
    table = read_table(path)
    if len(table) != volumes:
        raise ValueError(f"it has {len(table)} rows, and its scan has {volumes} volumes.")
    names = []
    for pattern in _USUAL_CONFOUNDS if options.confounds is None else options.confounds:
        found = [name for name in table if fnmatchcase(str(name), pattern.lower())]
        if not found and options.confounds is not None:
            raise ValueError(f"it has no column {pattern}.")
        names += found
    columns = [numbers(table[name]) for name in names]
    kept = np.ones(volumes, bool)
    for name in map(str, table):
        if name == "framewise_displacement":
            kept &= ~(numbers(table[name]) > options.fd_threshold_mm)
        elif name.startswith("non_steady_state_outlier"):
            kept &= ~(numbers(table[name]) > 0)
    return [np.nan_to_num(x - np.nanmean(x)) for x in columns if np.isfinite(x).any()], kept


def _nuisance_basis(
    confounds: list[Array], kept: Array, step_s: float, high_pass_hz: float
) -> Array:
    volumes = len(kept)
    orders = np.arange(min(int(2 * volumes * step_s * high_pass_hz) + 1, volumes))
    drifts = np.cos(np.pi * np.outer(np.arange(volumes) + 0.5, orders) / volumes)
    design = np.column_stack([drifts, *confounds])[kept]
    design /= np.linalg.norm(design, axis=0) + 1e-300
    basis, sizes, _ = np.linalg.svd(design, full_matrices=False)
    return np.asarray(basis[:, sizes > 1e-8], np.float32)


def _standardize(values: Array, basis: Array) -> Array:
    """A place that is constant, or not finite throughout, becomes zero."""
    values = np.where(np.isfinite(values).all(axis=1, keepdims=True), values, 0)
    values -= values[:, :1].copy()
    before = values.std(axis=1, keepdims=True)
    values -= values @ basis @ basis.T
    spread = values.std(axis=1, keepdims=True)
    return np.asarray(values / np.where(spread > 1e-4 * before, spread, np.inf), np.float16)


def _clean(run: Run, space: Space, options: Options, stored: Path, person: Person) -> None:
    with reading(run.bold):
        values, header_step = space.read_scan(run.bold)
        if "VolumeTiming" in run.sidecar:
            raise ValueError("its volumes are unevenly spaced, which is not supported.")
        step = number_in(run.sidecar, "RepetitionTime", header_step)
        if not 0 < step <= _LONGEST_REPETITION_S:
            raise ValueError(f"its RepetitionTime, {step:g}, cannot be in seconds.")
        start = number_in(run.sidecar, "StartTime", 0)
    volumes = values.shape[1]
    confounds: list[Array] = []
    kept = np.ones(volumes, bool)
    if run.confounds is not None:
        with reading(run.confounds):
            confounds, kept = _read_confounds(run.confounds, volumes, options)
    if not confounds and options.confounds != []:
        person.warnings.append(f"{run.bold.name} has no confounds, so only its drift was removed.")
    enough = kept.mean() >= _LEAST_KEPT_SHARE
    basis = _nuisance_basis(confounds, kept, step, options.high_pass_hz) if enough else kept[None]
    if kept.sum() < basis.shape[1] + _LEAST_SPARE_VOLUMES:
        person.warnings.append(
            f"{run.bold.name} was left out: only {kept.sum()} of {volumes} volumes are usable."
        )
        return
    cleaned = np.empty((len(values), kept.sum()), np.float16)
    count = max(1, _VALUES_AT_ONCE // volumes)
    for i in range(0, len(values), count):
        cleaned[i : i + count] = _standardize(values[i : i + count, kept], basis)
    if not cleaned.any():
        raise ValueError(f"{run.bold}: none of its values within the mask changes in time.")
    np.save(stored, cleaned)
    person.mean = np.nan_to_num(values.mean(axis=1), posinf=0, neginf=0)
    person.scans.append(
        Scan(run, step, start + step * np.flatnonzero(kept), volumes, start, stored)
    )


def _reduce(person: Person) -> None:
    """By a randomised range finder, which needs only a piece of the data at a time."""
    length = sum(len(scan.times) for scan in person.scans)
    width = min(_MOST_COMPONENTS, length // 2, len(person.mean))
    span = np.random.default_rng(0).standard_normal((length, width), np.float32)
    for _ in range(2):
        image = np.zeros_like(span)
        for chunk in person.chunks():
            image += chunk.T @ (chunk @ span)
        span = np.linalg.qr(image)[0]
    parts = np.concatenate([chunk @ span for chunk in person.chunks()])
    powers, turn = np.linalg.eigh((parts.T @ parts).astype(float))
    powers, turn = powers[::-1].clip(0), turn[:, ::-1]
    person.traits = (parts @ turn[:, :_TRAITS] / np.sqrt(length)).astype(np.float32)
    # The model standardises its features, so each gets an even share of every component.
    person.components = dct(span @ turn * np.sqrt(powers), type=4, norm="ortho")


def prepare_person(shared: tuple[Space, Options, Path], runs: list[Run]) -> Person:
    space, options, folder = shared
    person = Person(runs[0].participant)
    for run in runs:
        _clean(run, space, options, folder / f"{person.name}_{run.label}.npy", person)
    if person.scans:
        _reduce(person)
    return person
