"""Data prepared for one model, with its objective."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from assay import _msrm
from assay.msrm._data import Data, arranged, columns_in, frozen, names_in, runs_in, to_streams
from assay.msrm._kernels import Identity, Kernel
from assay.msrm._response import Response, responses_from
from assay.msrm._wire import Floats, Name, Names, Tree, Where, label, pack, unpack_model
from assay.msrm.bayesian._config import Prior

Key = tuple[Name, ...]
Domains = Mapping[Name, tuple[float, float]]
BLOCKS = ("loading", "offset", "noise", "filter", "gp")


class BayesianProblem:
    """The negative log posterior, in physical units. Get one from `BayesianMultimodalSRM.problem`.

    `form` is "banded", which takes time linear in a run's length, "grouped", or "dense", which is
    the reference. All three give the same numbers.
    """

    def __init__(
        self,
        settings: Tree,
        data: Data,
        where: Where,
        domains: Domains | None = None,
        trained: "BayesianProblem | None" = None,
    ) -> None:
        self.settings = settings
        self.data = data
        self._threads, self._device = where
        self._given_domains = {label(run): ends for run, ends in (domains or {}).items()}
        self._trained = trained
        self._names: Names = (trained._names if trained else Names()).including(names_in(data))
        if trained is None:
            self.settings = unpack_model(self._native.settings())["settings"]
        pairs, timing, self._anchor = self._native.describe()
        names = self._names
        self.features: int = self.settings["features"]
        self.sizes = {(names[p], names[m]): count for p, m, count in pairs}
        self.groups = list(self.sizes)
        self.timing: dict[Key, tuple[float, float]] = {
            (("gp", name) if modality is None else ("filter", names[modality], name)): (low, high)
            for modality, name, low, high in timing
        }
        given = responses_from(self.settings["responses"], names)
        plain = Response(Identity(), "shared", estimate=False)
        self.responses = {modality: given.get(modality, plain) for _, modality in self.groups}
        ends = self._native.domains()
        self.domains = {run: (ends[label(run)][0], ends[label(run)][1]) for run in runs_in(data)}

    @property
    def _where(self) -> Where:
        return self._threads, self._device

    @cached_property
    def _native(self) -> _msrm.Problem:
        streams = to_streams(self.data)
        if self._trained is not None:
            return self._trained._native.with_data(streams, self._where)
        return _msrm.Problem(pack(self.settings), streams, self._given_domains, self._where)

    def __getstate__(self) -> Tree:
        return {name: value for name, value in vars(self).items() if name != "_native"}

    def with_data(self, data: Data) -> "BayesianProblem":
        """Other runs, under the same parameters."""
        data = arranged(data, columns_in((self._trained or self).data))
        return BayesianProblem(self.settings, data, self._where, trained=self._trained or self)

    @cached_property
    def keys(self) -> list[Key]:
        return [(*pair, f) for pair, count in self.sizes.items() for f in range(count)]

    @property
    def anchor(self) -> Key:
        return self.keys[self._anchor]

    @cached_property
    def names(self) -> list[Key]:
        factors = [(k,) for k in range(self.features)] if self.features > 1 else [()]
        return [
            *(("loading", *key, *factor) for key in self.keys for factor in factors),
            *(("offset", *key) for key in self.keys),
            *(("noise", *pair) for pair in self.groups),
            *self.timing,
        ]

    @cached_property
    def indices(self) -> dict[Key, int]:
        return {name: i for i, name in enumerate(self.names)}

    @cached_property
    def parameter_priors(self) -> list[Prior]:
        given = self.settings["priors"]
        priors = [Prior.normal(0, given["loading_sd"])] * (len(self.keys) * self.features)
        if self.features == 1:
            priors[self._anchor] = priors[0].bounded(0, math.inf)
        priors += [Prior.normal(0, given["offset_sd"])] * len(self.keys)
        priors += [Prior(**given["noise"]).bounded(0, math.inf)] * len(self.groups)
        for (block, *rest), ends in self.timing.items():
            own = (
                self.settings["length_scale_prior"]
                if block == "gp"
                else given["filters"][label(rest[0])][rest[1]]
            )
            priors.append(Prior(**own).bounded(*ends))
        return priors

    @property
    def bounds(self) -> list[tuple[float, float]]:
        return [(prior.lower, prior.upper) for prior in self.parameter_priors]

    @property
    def initial(self) -> Floats:
        """Each parameter's prior median."""
        medians = {prior: prior.ppf(0.5) for prior in set(self.parameter_priors)}
        return np.array([medians[prior] for prior in self.parameter_priors])

    def evaluate(self, x: ArrayLike, form: str = "banded") -> Tree:
        """The objective, nll, gradient, and number of fallbacks."""
        found = self._native.value_gradient(frozen(x).ravel(), form, self._where)
        return dict(
            zip(("objective", "nll", "gradient", "fallbacks"), found, strict=True), form=form
        )

    def value_gradient(self, x: ArrayLike, form: str = "banded") -> tuple[float, Floats]:
        found = self.evaluate(x, form)
        return found["objective"], found["gradient"]

    def objective(self, x: ArrayLike, form: str = "banded") -> float:
        return float(self.evaluate(x, form)["objective"])

    def nll(self, x: ArrayLike, form: str = "banded") -> float:
        return float(self.evaluate(x, form)["nll"])

    def log_prior(self, x: ArrayLike) -> float:
        found = self.evaluate(x)
        return (
            float(found["nll"] - found["objective"]) if found["objective"] < math.inf else -math.inf
        )

    def timing_values(self, x: ArrayLike) -> dict[Key, Floats]:
        """By name, for one parameter vector or any array of them."""
        values = np.asarray(x)
        return {name: values[..., i] for i, name in enumerate(self.timing, -len(self.timing))}

    def gp_length_scale(self, x: ArrayLike) -> float:
        learned = self.timing_values(x).get(("gp", "length_scale"))
        return float(self.settings["length_scale"] if learned is None else learned)

    def kernels(self, x: ArrayLike) -> dict[Name, Kernel]:
        values = self.timing_values(x)
        return {
            modality: response.initial_kernel().with_parameters(
                **{
                    name: float(values["filter", modality, name])
                    for name in response.free_parameters
                }
            )
            for modality, response in self.responses.items()
        }

    def arrays(self, x: ArrayLike) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """The loadings, offsets, noise variances, and each modality's width and lag."""
        count = sum(self.sizes.values())
        ends = np.cumsum([count * self.features, count, len(self.groups)])
        loadings, offsets, noise, _ = np.split(np.asarray(x, dtype=float), ends)
        kernels = self.kernels(x).values()
        widths, lags = (
            np.array([k.parameters.get(name, 0.0) for k in kernels]) for name in ("width", "lag")
        )
        return (
            loadings.reshape(count, -1) if self.features > 1 else loadings,
            offsets,
            noise,
            widths,
            lags,
        )


class ParameterSubspace:
    """Which parameters are in `blocks`, and the values at which the others are held."""

    def __init__(
        self, problem: BayesianProblem, reference: ArrayLike, *, blocks: Sequence[str] | None = None
    ) -> None:
        present = {name[0] for name in problem.names}
        if blocks is not None and not (blocks and set(blocks) <= present):
            raise ValueError(f"The blocks must be some of {', '.join(sorted(present))}.")
        if not math.isfinite(problem.objective(reference)):
            raise ValueError("The reference must have a finite objective.")
        self.problem = problem
        self.reference = frozen(reference)
        active = np.array([name[0] in (blocks or BLOCKS) for name in problem.names])
        self.active_indices = tuple(np.flatnonzero(active).tolist())
        self.fixed_indices = tuple(np.flatnonzero(~active).tolist())
        self.active_parameters = [list(problem.names[i]) for i in self.active_indices]
        self.fixed_parameters = [
            {"name": list(problem.names[i]), "value": float(self.reference[i])}
            for i in self.fixed_indices
        ]
