"""GP-MSRM: fitting, conditioning and saving."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Self

from assay.msrm._base import (
    Seed,
    components_in,
    save_file,
    set_aside_in,
    to_seed,
    warn_of,
    warn_unless,
)
from assay.msrm._cluster import Client
from assay.msrm._data import (
    Data,
    Nested,
    Targets,
    columns_in,
    from_stored,
    frozen,
    merge,
    normalize,
    runs_in,
    target_pairs,
    to_stored,
)
from assay.msrm._donors import without_targets
from assay.msrm._inspection import fixed_lag_modality
from assay.msrm._kernels import Identity
from assay.msrm._response import Response
from assay.msrm._wire import BAYESIAN, Name, Names, Tree, label
from assay.msrm.bayesian import _fitting, _settings
from assay.msrm.bayesian._calibration import ParticipantCalibration, with_newcomer
from assay.msrm.bayesian._config import (
    BayesianPriors,
    Prior,
    SamplerConfig,
    SearchConfig,
    SpectralConfig,
)
from assay.msrm.bayesian._fitting import Progress
from assay.msrm.bayesian._posterior import Fitted
from assay.msrm.bayesian._problem import BayesianProblem, Key
from assay.msrm.bayesian._standardizer import TrainingStandardizer
from assay.msrm.bayesian._transform import require_new_runs


class BayesianMultimodalSRM(Fitted):
    """A shared Matérn-3/2 path, seen through each modality's response.

    Options that are left out follow `defaults`, which is "assay" or "multimodalsrm". Without
    `priors` it standardises the data itself. Whatever `linear_algebra` says, the banded form runs.
    """

    def __init__(
        self,
        *,
        priors: BayesianPriors | None = None,
        anchor: Key | None = None,
        features: int = 1,
        factor_anchors: Sequence[Key] | None = None,
        reference_modality: Name = None,
        responses: Mapping[Name, Response] | None = None,
        length_scale: float | Prior | None = None,
        inference: str = "posterior",
        search: SearchConfig | None = None,
        sampler: SamplerConfig | None = None,
        sample_blocks: Sequence[str] | None = None,
        random_state: Seed = 0,
        max_observations: int = 800,
        covariance_tolerance: float = 1e-7,
        linear_algebra: str = "dense",
        spectral: SpectralConfig | None = None,
        run_baseline_sd: Mapping[Name, float] | None = None,
        noise_timescales: Mapping[Name, float] | None = None,
        response_quadrature_order: int | None = None,
        state_space_gaussian: str = "auto",
        edge_observations: str | None = None,
        standardize: bool | None = None,
        defaults: str = "assay",
        threads: int = 0,
        device: str = "auto",
    ) -> None:
        self.priors = priors
        self.anchor = anchor
        self.features = features
        self.factor_anchors = factor_anchors
        self.reference_modality = reference_modality
        self.responses = responses
        self.length_scale = length_scale
        self.inference = inference
        self.search = search
        self.sampler = sampler
        self.sample_blocks = sample_blocks
        self.random_state = random_state
        self.max_observations = max_observations
        self.covariance_tolerance = covariance_tolerance
        self.linear_algebra = linear_algebra
        self.spectral = spectral
        self.run_baseline_sd = run_baseline_sd
        self.noise_timescales = noise_timescales
        self.response_quadrature_order = response_quadrature_order
        self.state_space_gaussian = state_space_gaussian
        self.edge_observations = edge_observations
        self.standardize = standardize
        self.defaults = defaults
        self.threads = threads
        self.device = device

    def _settings(self) -> Tree:
        return _settings.to_settings(self.get_params(deep=False))

    def problem(self, data: Nested) -> BayesianProblem:
        """The objective that `fit` would minimise."""
        return BayesianProblem(self._settings(), normalize(data), self._where)

    def fit(
        self,
        data: Nested,
        y: None = None,
        *,
        progress: Progress = None,
        search_progress: Progress = None,
        warmup_checkpoint: str | PathLike[str] | None = None,
        resume_warmup: bool = False,
        client: Client | None = None,
    ) -> Self:
        """`data` maps participant, run and modality to a TimeSeries. A Dask `client` runs the
        starts and chains."""
        self._forget()
        if warmup_checkpoint is not None:
            warnings.warn("No checkpoint is written or read; the warm-up runs anew.", stacklevel=2)
        self._fit_problem(self.problem(data), client, progress)
        if search_progress:
            for record in self.restart_diagnostics_:
                search_progress({"phase": "finished", "record": record})
        return self

    def _fit_problem(
        self, problem: BayesianProblem, client: Client | None, progress: Progress
    ) -> None:
        self._reference(problem)
        self._install(problem, _fitting.fit(problem, self.inference, client, progress))
        warn_of(self.warnings_)
        warn_unless(
            self.map_diagnostics_["meets_gradient_tolerance"],
            "The MAP search did not reach its gradient tolerance; see map_diagnostics_.",
        )
        warn_unless(
            self.sampling_diagnostics_ is None or self.sampling_diagnostics_["passes"],
            "The chains do not pass the limits on R-hat and ESS; see sampling_diagnostics_.",
        )

    def _reference(self, problem: BayesianProblem) -> Tree:
        responses, reference = problem.responses, self.reference_modality
        if reference is None:
            anchored = (self.anchor or self.factor_anchors) and problem.anchor[1]
            plain = anchored in responses and isinstance(responses[anchored].kernel, Identity)
            reference = anchored if plain else fixed_lag_modality(responses)
        elif reference not in responses or "lag" in responses[reference].free_parameters:
            raise ValueError(f"The reference_modality {reference!r} needs data, and a fixed lag.")
        lag = (
            None
            if reference is None
            else responses[reference].initial_kernel().parameters.get("lag", 0.0)
        )
        return {"reference_modality": reference, "reference_lag_seconds": lag}

    def _install(self, problem: BayesianProblem, fit: Tree) -> None:
        self._trained = self.problem_ = problem
        self._fit, self._before_donors = fit, None
        self.training_data_ = problem.data
        self.prediction_runs_ = dict(problem.domains)
        self.targets_ = None
        names, learned = problem._names, problem.settings["learned"] or {}
        self.set_aside_ = set_aside_in(learned.get("preparations", ()), names)
        self.n_components_ = components_in(learned.get("preparations", ()), names)
        self.noise_timescales_: dict[Name, float] = {
            modality: problem.settings["noise_timescales"].get(label(modality), 0.0)
            for modality in problem.responses
        }
        self.warnings_: list[str] = fit["record"].get("warnings", [])
        self.seed_: int = problem.settings["random_state"]
        self.phase_seconds_: dict[str, float] = fit["record"]["seconds"]
        best, self.restart_diagnostics_ = _fitting.describe_starts(problem, fit["starts"])
        self.map_diagnostics_ = best
        self.map_parameters_ = frozen(best["parameters"])
        self.objective_: float = best["objective"]
        self.qualified_: bool = best["qualified"]
        chains = fit["chains"]
        self.sampling_diagnostics_ = (
            _fitting.describe_chains(chains, fit["verdict"]) if chains else None
        )
        self.parameter_draws_ = frozen(
            [chain["draws"] for chain in chains] or [[best["parameters"]]]
        )
        self.log_likelihood_draws_ = frozen(
            [chain["log_likelihood"] for chain in chains] or [[-best["negative_log_likelihood"]]]
        )
        for chain, draws in zip(chains, self.parameter_draws_, strict=False):
            chain["draws"] = draws  # so that only one copy is kept
        self.factor_orientation_ = {
            "rotation": problem._native.orientation(self.map_parameters_).tolist()
        }
        self.configuration_ = fit["record"] | {
            "inference": "posterior" if chains else "map",
            "features": problem.features,
            "length_scale": problem.gp_length_scale(self.map_parameters_),
            "linear_algebra": self.linear_algebra,
            "form": "banded",
            "fallbacks": best["fallbacks"],
            "seed": self.seed_,
            "uncertainty": "posterior" if chains else "conditional_on_training_MAP",
            "reference_convention": self._reference(problem),
            "factor_orientation": self.factor_orientation_,
        }

    def _refit(
        self,
        data: Data,
        runs: list[Name],
        client: Client | None,
        progress: Progress,
        **changes: object,
    ) -> Self:
        """A copy fitted to `data`, which reads out only `runs`."""
        result = copy.copy(self)
        result.set_params(**{name: value for name, value in changes.items() if value is not None})
        problem = BayesianProblem(result._settings(), data, self._where, self._trained.domains)
        result._fit_problem(problem, client, progress)
        result.prediction_runs_ = {run: problem.domains[run] for run in runs}
        return result

    def _refit_with(
        self, new: Data, client: Client | None, progress: Progress, **changes: object
    ) -> Self:
        result = self._refit(
            merge(self._trained.data, new), runs_in(new), client, progress, **changes
        )
        result._before_donors = self._first_training()
        return result

    def _new_runs(self, data: Data) -> BayesianProblem:
        self._require_fit()
        require_new_runs(data, self._trained)
        return self._trained.with_data(data)

    def condition(
        self,
        donors: Nested,
        *,
        targets: Targets,
        donor_layout: str = "runs",
        mode: str = "joint",
        progress: Progress = None,
        client: Client | None = None,
    ) -> Self:
        """A model of new runs, without the targets, for `predict` and `infer_latent`.

        The mode "frozen" keeps the parameters; "joint" refits them on the training data and donors.
        """
        if mode not in ("joint", "frozen"):
            raise ValueError(f"The mode must be joint or frozen, not {mode!r}.")
        problem = self._new_runs(without_targets(donors, targets))
        if unknown := [pair for pair in target_pairs(targets) if pair not in problem.sizes]:
            raise ValueError(f"Nothing was fitted for the target {unknown[0]}.")
        if mode == "joint":
            result = self._refit_with(problem.data, client, progress)
        else:
            result = copy.copy(self)
            result.problem_, result.prediction_runs_ = problem, dict(problem.domains)
        result.targets_ = {participant: tuple(names) for participant, names in targets.items()}
        result.configuration_ = result.configuration_ | {"conditioning_mode": mode}
        return result

    def condition_participants(
        self,
        data: Nested,
        *,
        sampler: SamplerConfig | None = None,
        random_state: Seed = None,
        progress: Progress = None,
        client: Client | None = None,
    ) -> dict[Name, Self]:
        """For each participant, a refit on the training data and their new runs alone."""
        data = self._new_runs(normalize(data)).data
        return {
            participant: self._refit_with(
                {participant: runs},
                client,
                progress,
                sampler=sampler,
                random_state=random_state,
            )
            for participant, runs in data.items()
        }

    def calibrate(
        self,
        data: Nested,
        *,
        search: SearchConfig | None = None,
        random_state: Seed = None,
        progress: Progress = None,
    ) -> ParticipantCalibration:
        """Fits one new participant on the training runs, holding all else at the MAP."""
        self._require_fit()
        search = search or SearchConfig(starts=4, maxiter=400)
        result = ParticipantCalibration(copy.copy(self), data, search, to_seed(random_state))
        found = _fitting.calibrate(result.problem_, self._trained, self.map_parameters_, progress)
        result._install(*found)
        warn_unless(
            result.map_diagnostics_["meets_gradient_tolerance"],
            "The calibration did not reach its gradient tolerance; see map_diagnostics_.",
        )
        return result

    def calibrate_posterior(
        self,
        data: Nested,
        *,
        search: SearchConfig | None = None,
        sampler: SamplerConfig | None = None,
        random_state: Seed = None,
        progress: Progress = None,
        client: Client | None = None,
    ) -> Self:
        """Refits everything, with one new participant on the training runs."""
        self._require_fit()
        joint = with_newcomer(self._trained, normalize(data), self._trained.settings, self._where)
        # The default anchor goes by name, and the newcomer's may come first.
        return self._refit(
            joint.data,
            list(joint.domains),
            client,
            progress,
            search=search,
            sampler=sampler,
            random_state=random_state,
            anchor=self._trained.anchor,
        )

    def _stored(self, standardizer: TrainingStandardizer | None) -> tuple[Tree, Tree]:
        self._require_fit()
        trained = self._trained
        model = self._fit | {
            "settings": trained.settings,
            "data": to_stored(trained.data),
            "domains": trained.domains,
            "standardizer": standardizer._stored() if standardizer else [],
        }
        extras = {
            "arguments": _settings.other_arguments(self.get_params(deep=False)),
            "columns": columns_in(trained.data),
            "donors": None if self.problem_ is trained else to_stored(self.problem_.data),
            "prediction_runs": [label(run) for run in self.prediction_runs_],
            "targets": self.targets_
            and {p: [label(m) for m in own] for p, own in self.targets_.items()},
        }
        if self._before_donors:
            first, parameters = self._before_donors
            extras["first_training"] = {"runs": list(map(label, first.domains)), "map": parameters}
        return model, extras

    @classmethod
    def _restore(cls, model: Tree, names: Names, extras: Tree) -> Self:
        others = {"inference": "posterior" if model["chains"] else "map"} | extras.get(
            "arguments", {}
        )
        result = cls(**_settings.to_arguments(model["settings"], others, names))
        domains = {names[run]: ends for run, ends in model["domains"].items()}
        problem = BayesianProblem(
            model["settings"],
            from_stored(model["data"], names, extras["columns"]),
            result._where,
            domains,
        )
        result._install(problem, _fitting.fitted_parts(model))
        if first := extras.get("first_training"):
            data = normalize(problem.data, lambda _, run, __: label(run) in first["runs"])
            trained = BayesianProblem(model["settings"], data, result._where, domains)
            result._before_donors = trained, frozen(first["map"])
        if extras.get("donors"):
            result.problem_ = problem.with_data(from_stored(extras["donors"], names, {}))
        runs = [names[run] for run in extras.get("prediction_runs", ())] or problem.domains
        result.prediction_runs_ = {run: result.problem_.domains[run] for run in runs}
        if extras.get("targets"):
            result.targets_ = {
                names[p]: tuple(names[m] for m in own) for p, own in extras["targets"].items()
            }
        return result

    def save(
        self,
        path: str | PathLike[str],
        *,
        standardizer: TrainingStandardizer | None = None,
        force: bool = False,
    ) -> None:
        """Writes one HDF5 file, data included, for `load_model` or `assay msrm predict`."""
        model, extras = self._stored(standardizer)
        save_file(path, BAYESIAN, model, self.problem_._names, extras, force)
