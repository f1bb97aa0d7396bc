"""Reading a fitted GP model."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from assay import _arguments, _msrm
from assay.msrm import _inspection
from assay.msrm._base import Estimator, Seed, to_seed
from assay.msrm._data import Nested, Targets, frozen, target_pairs
from assay.msrm._inspection import Axes, KernelEstimate
from assay.msrm._wire import Floats, Name, Tree, label
from assay.msrm.bayesian import _transform
from assay.msrm.bayesian._problem import BayesianProblem, Key
from assay.msrm.bayesian._results import GaussianMixtureSeries, TrajectorySamples
from assay.msrm.bayesian._transform import Times, queries

_PLOT_POINTS = 1000


class Fitted(Estimator):
    """Everything that follows from the draws. A MAP fit has one chain of one draw."""

    _trained: BayesianProblem
    _fit: Tree
    # The first training and its MAP, if new runs have since been fitted with it.
    _before_donors: tuple[BayesianProblem, Floats] | None = None
    problem_: BayesianProblem
    map_parameters_: Floats
    parameter_draws_: Floats
    prediction_runs_: dict[Name, tuple[float, float]]
    targets_: Targets | None
    configuration_: Tree

    @property
    def parameter_names_(self) -> list[Key]:
        return self.problem_.names

    def _first_training(self) -> tuple[BayesianProblem, Floats]:
        return self._before_donors or (self._trained, self.map_parameters_)

    def _draws(self, max_draws: int | None) -> tuple[Floats, Tree]:
        """Evenly spaced, equally many from each chain, with what a result should say of them."""
        self._require_fit()
        chains, length, size = self.parameter_draws_.shape
        if max_draws is not None and not isinstance(max_draws, Integral):
            raise ValueError(f"max_draws must be None or an integer, not {max_draws!r}.")
        most = chains * length if max_draws is None else min(int(max_draws), chains * length)
        chosen = _msrm.spaced_draws(chains, length, most)
        keys = "form", "uncertainty", "reference_convention"
        notes = {key: self.configuration_[key] for key in keys}
        notes["parameter_draw_indices"] = [[c, d] for c in range(chains) for d in chosen]
        return self.parameter_draws_[:, chosen].reshape(-1, size), notes

    def predict(
        self, *, times: Times, include_noise: bool = False, max_draws: int | None = 200
    ) -> dict[Name, dict[Name, dict[Name, GaussianMixtureSeries]]]:
        """The targets of a model from `condition`, by participant, run and modality."""
        draws, notes = self._draws(max_draws)
        if self.targets_ is None:
            raise ValueError(
                "Call condition(donors, targets=...) first, and predict with its result."
            )
        noisy = _arguments.flag("include_noise", include_noise)
        notes["quantity"] = "noisy_observation" if noisy else "filtered_signal"
        results: dict[Name, dict[Name, dict[Name, GaussianMixtureSeries]]] = {}
        for run, query in queries(times, list(self.prediction_runs_)).items():
            for participant, modality in target_pairs(self.targets_):
                means, variances, valid = self.problem_._native.predict(
                    draws,
                    label(run),
                    label(participant),
                    label(modality),
                    query,
                    noisy,
                    self.threads,
                )
                series = GaussianMixtureSeries(means, variances, query, valid, dict(notes))
                results.setdefault(participant, {}).setdefault(run, {})[modality] = series
        return results

    def infer_latent(
        self, *, times: Times, max_draws: int | None = 200
    ) -> dict[Name, GaussianMixtureSeries]:
        """The shared path, by run."""
        draws, notes = self._draws(max_draws)
        notes["quantity"] = "unfiltered_shared_latent"
        results = {}
        for run, query in queries(times, list(self.prediction_runs_)).items():
            means, variances, valid = self.problem_._native.latent(
                draws, label(run), query, self.threads
            )
            results[run] = GaussianMixtureSeries(means, variances, query, valid, dict(notes))
        return results

    def sample_latent(
        self,
        *,
        times: Times,
        max_draws: int | None = 200,
        draws_per_parameter: int = 1,
        random_state: Seed = None,
        max_joint_size: int = 2048,
    ) -> dict[Name, TrajectorySamples]:
        """Joint draws of the shared path, by run. There is no limit on their length."""
        draws, notes = self._draws(max_draws)
        count, seed = (
            _arguments.whole("draws_per_parameter", draws_per_parameter),
            to_seed(random_state),
        )
        results = {}
        for run, query in queries(times, list(self.prediction_runs_)).items():
            paths = self.problem_._native.sample_latent(
                draws, label(run), query, count, seed, self.threads
            )
            shaped = paths.reshape(len(draws), count, *paths.shape[1:])
            results[run] = TrajectorySamples(
                shaped, query, np.isfinite(paths[0, :, 0]), dict(notes)
            )
        return results

    def transform(
        self,
        data: Nested,
        *,
        times: Times,
        modalities: Sequence[Name] | None = None,
        data_layout: str = "runs",
        readout: str = "gp",
    ) -> _transform.Latents:
        """Each participant's path in new runs, from their own data and the training MAP."""
        self._require_fit()
        trained, parameters = self._first_training()
        return _transform.transform(
            trained,
            parameters,
            data,
            times,
            modalities,
            readout,
            parameter_source="original_training_MAP",
            training_reference_id=_transform.fingerprint(parameters),
        )

    def relative_lag_draws(self) -> dict[Name, Floats]:
        """Each modality's lag less the reference's, or less the mean lag; chain by draw."""
        self._require_fit()
        learned = self.problem_.timing_values(self.parameter_draws_)
        lags = {}
        for modality, response in self.problem_.responses.items():
            fixed = response.initial_kernel().parameters.get("lag", 0.0)
            lags[modality] = learned.get(
                ("filter", modality, "lag"), np.full(self.parameter_draws_.shape[:2], fixed)
            )
        reference = self.configuration_["reference_convention"]["reference_modality"]
        origin = np.mean(list(lags.values()), axis=0) if reference is None else lags[reference]
        return {modality: frozen(own - origin) for modality, own in lags.items()}

    def reported_parameter_draws(self) -> Floats:
        """The draws, each with its loadings turned to the factor anchors."""
        self._require_fit()
        draws = self.parameter_draws_.copy()
        factors = self.problem_.features
        for x in draws.reshape(-1, draws.shape[2]):
            loadings = x[: len(self.problem_.keys) * factors].reshape(-1, factors)
            loadings[:] = loadings @ self.problem_._native.orientation(x)
        return frozen(draws)

    def timing_report(
        self, reference: Name = None, *, errors: str | None = "blocks"
    ) -> dict[Name, Tree]:
        """Each modality's lag and peak delay at the MAP, with their standard errors, and whether
        the data support them.

        `errors` is "laplace"; "blocks", which rescales those to the spread between blocks of time;
        "runs" for the jackknife over runs; or None.
        """
        self._require_fit()
        if errors not in (*_msrm.TimingErrors.__members__, None):
            raise ValueError(f"errors must be blocks, laplace, runs or None, not {errors!r}.")
        problem = self._trained
        if reference is None:
            reference = self.configuration_["reference_convention"]["reference_modality"]
        rows = _inspection.timing_rows(
            problem.kernels(self.map_parameters_), problem.responses, self._fit["lags"], reference
        )
        if errors is not None:
            origin = label(next(iter(rows.values()))["reference"])
            found = problem._native.delay_errors(
                self.map_parameters_, origin, _msrm.TimingErrors[errors], self._where
            )
            for modality, row in rows.items():
                row["standard_error"], row["peak_standard_error"] = found[label(modality)]
        return rows

    def kernel(self, modality: Name, times: ArrayLike | None = None) -> KernelEstimate:
        """At the MAP."""
        self._require_fit()
        kernels = self.problem_.kernels(self.map_parameters_)
        if modality not in kernels:
            raise ValueError(f"No response was fitted for {modality!r}.")
        response = self.problem_.responses[modality]
        return _inspection.describe_kernel(kernels[modality], None, response, None, modality, times)

    def plot_kernels(self, modality: Name, ax: Axes | None = None) -> Axes:
        self._require_fit()
        kernel = self.problem_.kernels(self.map_parameters_).get(modality)
        return _inspection.plot_kernels(modality, {}, kernel, ax)

    def plot_latents(self, run: Name = None, ax: Axes | None = None) -> Axes:
        """A run's path with two standard deviations either side: by default the first run."""
        self._require_fit()
        run = next(iter(self.prediction_runs_)) if run is None else run
        times = np.linspace(*self.prediction_runs_.get(run, (0, 1)), _PLOT_POINTS)
        series = self.infer_latent(times={run: times})[run]
        return _inspection.plot_path(run, times, series.values, series.std, ax)
