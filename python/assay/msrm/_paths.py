"""Reading series off R-MSRM's paths."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from assay import _msrm
from assay.msrm._data import Data, SeriesResult, checked_times, frozen, to_streams
from assay.msrm._wire import REGULARIZED, Floats, Name, Names, Tree, label, pack_model, unpack_model

# One vector, or one for each run, or for each participant and run and perhaps modality.
Times = ArrayLike | Mapping[Name, Any] | None


def by_participant(times: Times) -> bool:
    return isinstance(times, Mapping) and any(isinstance(x, Mapping) for x in times.values())


class Paths:
    """Of the training runs, or of the runs in `data`."""

    def __init__(
        self, model: Tree, names: Names, data: Data | None = None, threads: int = 0
    ) -> None:
        self._native = _msrm.Paths(pack_model(REGULARIZED, model))
        if data is not None:
            self._native.condition(to_streams(data), threads)
            model = unpack_model(self._native.pack())
        self._names = names
        self._settings = model["settings"]
        self.runs: dict[Name, Tree] = {names[run["run"]]: run for run in model["training"]}
        self.groups = [[names[name] for name in group] for group in self._native.groups()]
        self._coverage = {
            name: [
                self._cover(name, source)
                for source in run["sources"]
                if source["scored_times"].size
            ]
            for name, run in self.runs.items()
        }

    def _cover(self, run: Name, source: Tree) -> Tree:
        times = source["scored_times"]
        gaps = np.diff(times)
        limit = self._settings["gap_threshold"] or (2 * np.median(gaps) if gaps.size else 0)
        pieces = np.split(times, np.flatnonzero(gaps > limit) + 1)
        return {
            "subject": self._names[source["participant"]],
            "run": run,
            "modality": self._names[source["modality"]],
            "intervals": [(float(piece[0]), float(piece[-1])) for piece in pieces],
            "observed_times": frozen(times),
        }

    def _index(self, run: Name) -> int:
        if run not in self.runs:
            raise ValueError(f"There is no data to condition on in a run {run!r}.")
        return list(self.runs).index(run)

    def grid(self, run: Name) -> Floats:
        return self._native.grid(self._index(run))

    def series(
        self, participant: Name, run: Name, modality: Name | None, times: Floats, **notes: object
    ) -> SeriesResult:
        """The participant's path, or with a modality its prediction."""
        wanted = None if modality is None else label(modality)
        values, valid, domain = self._native.series(
            self._index(run), label(participant), wanted, times
        )
        coverage = self._coverage[run]
        if self._settings["latent_pooling"] == "components":
            (group,) = (group for group in self.groups if participant in group)
            coverage = [source for source in coverage if source["subject"] in group]
        observed = np.concatenate([source["observed_times"] for source in coverage])
        metadata = {
            "domain": tuple(domain),
            "used_sources": [(source["subject"], run, source["modality"]) for source in coverage],
            "excluded_sources": [],
            "observation_coverage": coverage,
            "observed_at_query": np.isin(times, observed),
            "model_conditioned": True,
        }
        return SeriesResult(values, times, valid, metadata | notes)

    def training_series(self, participant: Name, run: Name) -> SeriesResult:
        """On the grid. It is nowhere valid if nothing in the run is coupled to the participant."""
        grid = self.grid(run)
        if self._native.reaches(self._index(run), label(participant)):
            return self.series(participant, run, None, grid)
        nothing = np.full((len(grid), self._settings["features"]), np.nan)
        return SeriesResult(nothing, grid, np.zeros(len(grid), bool))

    def queries(
        self, times: Times, participant: Name, modality: Name, default_runs: list[Name]
    ) -> dict[Name, Floats]:
        if times is None:
            return {run: self.grid(run) for run in default_runs}
        if not isinstance(times, Mapping):
            if len(self.runs) > 1:
                raise ValueError("With several runs, the times must map each run to its own.")
            return {run: checked_times(times) for run in self.runs}
        found = {}
        for run, entry in (times.get(participant, {}) if by_participant(times) else times).items():
            own = entry.get(modality) if isinstance(entry, Mapping) else entry
            if own is not None:
                found[run] = checked_times(own)
        return found
