"""A newcomer's loadings, offsets and noise, with the group's parameters held."""

from collections.abc import Sequence
from dataclasses import asdict
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

from assay.msrm._base import save_file
from assay.msrm._data import Data, Nested, columns_in, frozen, merge, normalize, to_stored, walk
from assay.msrm._wire import BAYESIAN, Name, Tree, Where
from assay.msrm.bayesian import _transform
from assay.msrm.bayesian._config import SearchConfig
from assay.msrm.bayesian._fitting import describe_starts
from assay.msrm.bayesian._problem import BayesianProblem
from assay.msrm.bayesian._settings import search_settings
from assay.msrm.bayesian._standardizer import TrainingStandardizer

if TYPE_CHECKING:
    from assay.msrm.bayesian._model import BayesianMultimodalSRM


def with_newcomer(
    group: BayesianProblem, data: Data, settings: Tree, where: Where
) -> BayesianProblem:
    if len(data) != 1 or next(iter(data)) in group.data:
        raise ValueError("Calibration takes one participant at a time, and a new one.")
    for _, run, modality, _ in walk(data):
        if run not in group.domains or modality not in group.responses:
            raise ValueError(
                f"The group was not trained on a run {run!r} and a modality {modality!r}."
            )
    joint = BayesianProblem(settings, merge(group.data, data), where, group.domains)
    for _, run, modality, series in walk(data):
        observed = series.times[series.mask.any(axis=1)]
        if observed[0] < group.domains[run][0] or observed[-1] > group.domains[run][1]:
            raise ValueError(
                f"The newcomer's {modality!r} reaches outside the training run {run!r}."
            )
    if min(joint._native.observations()[len(group.keys) :]) <= group.features:
        raise ValueError(
            f"Each of the newcomer's features needs {group.features + 1} scored values."
        )
    return joint


class ParticipantCalibration:
    """From `BayesianMultimodalSRM.calibrate`. Its parameters are the newcomer's alone."""

    def __init__(
        self, group: "BayesianMultimodalSRM", data: Nested, search: SearchConfig, seed: int
    ) -> None:
        self._group = group
        self.calibration_data_ = normalize(data)
        self.search_config_, self.seed_ = search, seed
        settings = group._trained.settings | {
            "search": search_settings(search),
            "random_state": seed,
        }
        self.problem_ = with_newcomer(
            group._trained, self.calibration_data_, settings, group._where
        )
        (self.subject_,) = self.calibration_data_
        self.calibration_modalities_ = [m for p, m in self.problem_.groups if p == self.subject_]

    def _install(self, starts: list[Tree], seconds: dict[str, float]) -> None:
        self._starts, self.phase_seconds_ = starts, seconds
        self.map_diagnostics_, self.restart_diagnostics_ = describe_starts(self.problem_, starts)
        known = self._group._trained.indices
        own = np.array([name not in known for name in self.problem_.names])
        self.parameter_names_ = [name for name in self.problem_.names if name not in known]
        self.map_parameters_ = frozen(self.map_diagnostics_["parameters"][own])
        self.objective_: float = self.map_diagnostics_["objective"]
        self.configuration_ = {
            "kind": "participant_calibration_MAP",
            "participant": self.subject_,
            "reference_id": _transform.fingerprint(self._group.map_parameters_),
        }

    def transform(
        self,
        data: Nested,
        *,
        times: _transform.Times,
        modalities: Sequence[Name] | None = None,
        data_layout: str = "runs",
        readout: str = "gp",
    ) -> _transform.Latents:
        """The newcomer's path in new runs, on the group's axes."""
        if list(normalize(data)) != [self.subject_]:
            raise ValueError(f"This calibration transforms only {self.subject_!r}.")
        return _transform.transform(
            self.problem_,
            self.map_diagnostics_["parameters"],
            data,
            times,
            modalities,
            readout,
            parameter_source="group_MAP_plus_participant_calibration_MAP",
            training_reference_id=self.configuration_["reference_id"],
        )

    def save(
        self,
        path: str | PathLike[str],
        *,
        standardizer: TrainingStandardizer | None = None,
        force: bool = False,
    ) -> None:
        model, extras = self._group._stored(standardizer)
        extras["columns"] |= columns_in(self.calibration_data_)
        extras["calibration"] = {
            "data": to_stored(self.calibration_data_),
            "search": asdict(self.search_config_),
            "seed": self.seed_,
            "starts": self._starts,
            "seconds": self.phase_seconds_,
        }
        save_file(path, BAYESIAN, model, self.problem_._names, extras, force)
