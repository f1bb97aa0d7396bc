"""R-MSRM."""

import copy
from collections.abc import Mapping
from os import PathLike
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from assay import _msrm
from assay.msrm import _inspection
from assay.msrm._base import (
    Estimator,
    Seed,
    components_in,
    save_file,
    set_aside_in,
    to_seed,
    warn_of,
    warn_unless,
)
from assay.msrm._cluster import Client, run_tasks
from assay.msrm._data import (
    Columns,
    Nested,
    SeriesResult,
    Stream,
    Targets,
    arranged,
    columns_in,
    names_in,
    normalize,
    target_pairs,
    to_streams,
)
from assay.msrm._donors import Donors
from assay.msrm._inspection import Axes, KernelEstimate
from assay.msrm._kernels import Kernel, kernel_from
from assay.msrm._paths import Paths, Times, by_participant
from assay.msrm._response import Response, responses_from, responses_tree
from assay.msrm._wire import (
    REGULARIZED,
    Floats,
    Name,
    Names,
    Packed,
    Tree,
    Where,
    pack_model,
    to_json,
    unpack_model,
)

Affinity = Mapping[Name, Mapping[Name, float]]


def _fit_restart(job: tuple[str, list[Stream], Where], restart: int) -> Packed:
    settings, streams, where = job
    return _msrm.fit(settings, streams, [restart], where)


def _describe_restart(restart: Tree) -> Tree:
    history = restart["objective_history"].tolist()
    return restart | {
        "objective": np.inf if restart["failure"] else history[-1],
        "objective_history": history,
        "iterations": max(len(history) - 1, 0),
        "initialization": {"method": restart["initialization"]},
        "status": restart["failure"] or ("converged" if restart["converged"] else "max_iter"),
    }


class MultimodalSRM(Estimator):
    """Penalised least squares for a shared path, seen through each modality's response.

    Options that are left out follow `defaults`, which is "assay" or "multimodalsrm".
    """

    def __init__(
        self,
        features: int = 10,
        *,
        latent_dt: float,
        responses: Mapping[Name, Response] | None = None,
        latent_pooling: str = "shared",
        latent_strength: float = 1.0,
        modality_weights: Mapping[Name, float] | None = None,
        loading_ridge: float = 1e-3,
        loading_penalty_scaling: str = "pair",
        latent_ridge: float = 1e-4,
        temporal_strength: float = 1e-2,
        max_iter: int = 100,
        tol: float = 1e-5,
        n_init: int = 1,
        n_jobs: int = 1,
        init: str | None = None,
        random_state: Seed = None,
        gap_threshold: float | None = None,
        kernel_max_iter: int = 50,
        balance_scale: bool = True,
        kernel_tol: float | None = None,
        kernel_extrapolation: bool | None = None,
        latent_timescale: float | None = None,
        lag_init: str | None = "auto",
        edge_observations: str | None = None,
        response_penalty_scaling: str | None = None,
        defaults: str = "assay",
        threads: int = 0,
        device: str = "auto",
    ) -> None:
        self.features = features
        self.latent_dt = latent_dt
        self.responses = responses
        self.latent_pooling = latent_pooling
        self.latent_strength = latent_strength
        self.modality_weights = modality_weights
        self.loading_ridge = loading_ridge
        self.loading_penalty_scaling = loading_penalty_scaling
        self.latent_ridge = latent_ridge
        self.temporal_strength = temporal_strength
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
        self.n_jobs = n_jobs
        self.init = init
        self.random_state = random_state
        self.gap_threshold = gap_threshold
        self.kernel_max_iter = kernel_max_iter
        self.balance_scale = balance_scale
        self.kernel_tol = kernel_tol
        self.kernel_extrapolation = kernel_extrapolation
        self.latent_timescale = latent_timescale
        self.lag_init = lag_init
        self.edge_observations = edge_observations
        self.response_penalty_scaling = response_penalty_scaling
        self.defaults = defaults
        self.threads = threads
        self.device = device

    def _settings(self, affinity: Affinity | None) -> str:
        settings = self.get_params(deep=False)
        del settings["n_jobs"], settings["threads"], settings["device"]
        graph = self.latent_pooling in ("components", "neighborhood")
        settings.update(
            responses=None if self.responses is None else responses_tree(self.responses),
            random_state=to_seed(self.random_state),
            lag_init=None if self.lag_init == "auto" else self.lag_init or "none",
            affinity=affinity if graph and affinity else {},
        )
        return to_json(settings)

    def fit(
        self,
        data: Nested,
        y: None = None,
        *,
        affinity: Affinity | None = None,
        client: Client | None = None,
    ) -> Self:
        """`data` maps participant, run and modality to a TimeSeries. A Dask `client` runs the
        restarts."""
        self._forget()
        data = normalize(data)
        settings, streams = self._settings(affinity), to_streams(data)
        names = Names().including([*names_in(data), *(self.responses or ())])
        if client is None:
            packed = _msrm.fit(settings, streams, [], self._where)
        else:
            job = settings, streams, self._where
            packed = _msrm.best_of(run_tasks(client, _fit_restart, job, range(max(self.n_init, 1))))
        self._install(unpack_model(packed), names, columns_in(data))
        warn_of(self.warnings_)
        warn_unless(self.converged_, "The fit reached max_iter before it converged.")
        return self

    @classmethod
    def _restore(cls, model: Tree, names: Names, extras: Tree) -> Self:
        given = dict(model["settings"])
        del given["affinity"]
        given["responses"] = responses_from(given["responses"], names)
        given["modality_weights"] = {names[m]: x for m, x in given["modality_weights"].items()}
        estimator = cls(**given, **extras.get("arguments", {}))
        estimator._install(model, names, extras["columns"])
        return estimator

    def _install(self, model: Tree, names: Names, columns: Columns) -> None:
        self._model, self._names, self._columns = model, names, columns
        settings = model["settings"]
        self.subjects_ = [names[name] for name in model["participants"]]
        self.responses_ = responses_from(settings["responses"], names)
        self.modality_weights_ = {names[m]: x for m, x in settings["modality_weights"].items()}
        self.affinity_ = {
            names[one]: {names[other]: weight for other, weight in row.items()}
            for one, row in settings["affinity"].items()
        } or None
        self.group_kernels_ = {names[m]: kernel_from(k) for m, k in model["group_kernels"].items()}
        self.loadings_: dict[Name, dict[Name, Floats]] = {}
        self.subject_kernels_: dict[Name, dict[Name, Kernel]] = {}
        self.preprocessing_: dict[Name, dict[Name, Tree]] = {}
        for mapping in model["mappings"]:
            scaling = mapping["scaling"]
            participant, modality = names[scaling["participant"]], names[scaling["modality"]]
            self.loadings_.setdefault(participant, {})[modality] = mapping["loadings"]
            self.subject_kernels_.setdefault(participant, {})[modality] = kernel_from(
                mapping["kernel"]
            )
            self.preprocessing_.setdefault(participant, {})[modality] = {
                "mean": scaling["mean"],
                "scale": scaling["scale"],
                "constant_features": scaling["constant"] != 0,
            }
        self.set_aside_ = set_aside_in(model["preparations"], names)
        self.n_components_ = components_in(model["preparations"], names)
        self._install_paths(Paths(model, names))
        self._install_diagnostics(model)
        self.configuration_ = (
            settings
            | model["record"]
            | {
                "responses": {
                    name: response.metadata for name, response in self.responses_.items()
                },
                "run_domains": self.run_domains_,
                "latent_groups": self.latent_groups_,
            }
        )

    def _install_paths(self, paths: Paths) -> None:
        self.latent_groups_ = paths.groups
        self.run_grids_ = {run: paths.grid(run) for run in paths.runs}
        self.run_domains_ = {run: tuple(tree["grid"]["domain"]) for run, tree in paths.runs.items()}
        self.training_latents_: dict[Name, dict[Name, SeriesResult]] = {}
        population: dict[Name, SeriesResult] = {}
        for run, grid in self.run_grids_.items():
            trained = paths.groups[: len(paths.runs[run]["paths"])]
            found = [paths.training_series(group[0], run) for group in trained]
            for group, series in zip(trained, found, strict=True):
                for participant in group:
                    self.training_latents_.setdefault(participant, {})[run] = series
            first = next(series for series in found if series.valid.any())
            mean = np.mean([series.values for series in found if series.valid.any()], axis=0)
            population[run] = SeriesResult(mean, grid, first.valid, first.metadata)
        if self.latent_pooling == "components":
            self.component_latents_ = {g[0]: self.training_latents_[g[0]] for g in paths.groups}
        elif self.latent_pooling != "neighborhood":
            self.population_latents_ = population

    def _install_diagnostics(self, model: Tree) -> None:
        self.restart_diagnostics_ = [_describe_restart(restart) for restart in model["restarts"]]
        best = self.restart_diagnostics_[model["best_restart"]]
        self.best_restart_: int = best["restart"]
        self.converged_: bool = best["converged"]
        self.n_iter_: int = best["iterations"]
        self.objective_history_: list[float] = best["objective_history"]
        self.optimization_diagnostics_ = {
            "components": best["objective_components"],
            "stationarity": best["stationarity"],
        }
        self.warnings_: list[str] = model["record"]["warnings"]
        if model["calibration"] is not None:
            self.calibration_diagnostics_ = _describe_restart(model["calibration"])

    def infer_latent(
        self, data: Nested, *, times: Times = None
    ) -> dict[Name, dict[Name, SeriesResult]]:
        """Each participant's path in new runs, by default on the grid."""
        self._require_fit()
        data = normalize(data, lambda _, __, modality: self.modality_weights_.get(modality) != 0)
        data = arranged(data, self._columns)
        paths = Paths(self._model, self._names.including(names_in(data)), data, self.threads)
        return {
            participant: {
                run: paths.series(participant, run, None, query)
                for run, query in paths.queries(
                    times, participant, None, list(data.get(participant, ()))
                ).items()
            }
            for participant in (
                times if isinstance(times, Mapping) and by_participant(times) else data
            )
        }

    def predict(
        self, data: Nested, *, targets: Targets, source: str = "within", times: Times = None
    ) -> dict[Name, dict[Name, dict[Name, SeriesResult]]]:
        """Leaves the targets out, and predicts each from its participant's other modalities
        ("within"), from the other participants ("across"), or from "both"."""
        self._require_fit()
        rule = Donors(targets, source)
        pairs = target_pairs(targets)
        for participant, modality in pairs:
            if modality not in self.loadings_.get(participant, {}):
                raise ValueError(
                    f"Nothing was fitted for {modality!r} of {participant!r}; calibrate it first."
                )

        def condition(target: Name) -> Paths:
            donors = arranged(rule.choose(data, target), self._columns)
            return Paths(self._model, self._names.including(names_in(donors)), donors, self.threads)

        results: dict[Name, dict[Name, dict[Name, SeriesResult]]] = {}
        paths = None
        for target, modalities in targets.items():
            if isinstance(times, Mapping) and by_participant(times) and not times.get(target):
                continue
            if paths is None or source != "both":
                paths = condition(target)
            left_out = [name for name in self.subjects_ if not rule.draws_on(name, target)]
            notes = {"source": source, "excluded_sources": pairs, "excluded_subjects": left_out}
            for modality in modalities:
                for run, query in paths.queries(times, target, modality, list(paths.runs)).items():
                    series = paths.series(target, run, modality, query, **notes)
                    results.setdefault(target, {}).setdefault(run, {})[modality] = series
        return results

    def calibrate(
        self,
        data: Nested,
        *,
        reference: str | None = None,
        affinity: Affinity | None = None,
        modality_weights: Mapping[Name, float] | None = None,
    ) -> Self:
        """A new model that also has the participants and modalities that are new in `data`.

        They are aligned to the fitted participants in `data`, or to the "training" paths.
        """
        self._require_fit()
        if reference not in (None, "training"):
            raise ValueError(f"The reference must be None or 'training', not {reference!r}.")
        data = arranged(normalize(data), self._columns)
        options = {
            "against_training": reference == "training",
            "affinity": affinity or {},
            "modality_weights": modality_weights,
        }
        packed = _msrm.calibrate(
            pack_model(REGULARIZED, self._model), to_streams(data), to_json(options), self._where
        )
        result = copy.copy(self)
        result.modality_weights = modality_weights or self.modality_weights
        names = self._names.including(names_in(data))
        result._install(unpack_model(packed), names, columns_in(data) | self._columns)
        warn_of(result.warnings_)
        warn_unless(
            result.calibration_diagnostics_["converged"], "The calibration reached max_iter."
        )
        return result

    def kernel(
        self,
        modality: Name,
        subject: Name = None,
        level: str = "subject",
        times: ArrayLike | None = None,
    ) -> KernelEstimate:
        self._require_fit()
        if level not in ("subject", "group") or (level == "group") != (subject is None):
            raise ValueError("Name a subject, or else ask for the level 'group'.")
        group = self.group_kernels_.get(modality)
        found = group if subject is None else self.subject_kernels_.get(subject, {}).get(modality)
        if found is None:
            raise ValueError(
                f"No response of {modality!r} was fitted for {subject or 'the group'}."
            )
        return _inspection.describe_kernel(
            found, group, self.responses_[modality], subject, modality, times
        )

    def timing_report(self, reference: Name = None, *, subject: Name = None) -> dict[Name, Tree]:
        """Each modality's lag and peak delay, for the group or one participant, and whether the
        data support them."""
        self._require_fit()
        kernels = self.group_kernels_ if subject is None else self.subject_kernels_.get(subject)
        if not kernels:
            raise ValueError(f"No response was fitted for {subject or 'the group'}.")
        return _inspection.timing_rows(kernels, self.responses_, self._model["lags"], reference)

    def plot_kernels(
        self, modality: Name, show_subjects: bool = True, ax: Axes | None = None
    ) -> Axes:
        self._require_fit()
        own = {
            name: k[modality]
            for name, k in self.subject_kernels_.items()
            if show_subjects and modality in k
        }
        return _inspection.plot_kernels(modality, own, self.group_kernels_.get(modality), ax)

    def plot_latents(self, run: Name = None, subject: Name = None, ax: Axes | None = None) -> Axes:
        """A training run's path: by default the first run, and the first participant."""
        self._require_fit()
        runs = self.training_latents_.get(self.subjects_[0] if subject is None else subject, {})
        run = next(iter(self.run_grids_)) if run is None else run
        if run not in runs:
            raise ValueError(f"That participant has no training path in a run {run!r}.")
        return _inspection.plot_path(run, runs[run].times, runs[run].values, None, ax)

    def save(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Writes one HDF5 file, for `assay.msrm.load` or `assay msrm predict`."""
        self._require_fit()
        arguments = {"n_jobs": self.n_jobs, "threads": self.threads}
        extras = {"arguments": arguments, "columns": self._columns}
        save_file(path, REGULARIZED, self._model, self._names, extras, force)
