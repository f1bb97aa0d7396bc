"""Priors, and the settings of the search and the sampler."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from assay import _msrm
from assay.msrm._data import assign
from assay.msrm._wire import Floats, Name, to_json


@dataclass(frozen=True)
class Prior:
    """Truncated to its bounds and renormalised."""

    family: str
    loc: float = 0.0
    scale: float = 1.0
    lower: float = -math.inf
    upper: float = math.inf

    def __post_init__(self) -> None:
        self.ppf(0.5)

    @classmethod
    def normal(cls, mean: float = 0.0, sd: float = 1.0) -> Self:
        return cls("normal", mean, sd)

    @classmethod
    def lognormal(cls, log_mean: float, log_sd: float) -> Self:
        return cls("lognormal", log_mean, log_sd, 0.0)

    @classmethod
    def uniform(cls, lower: float, upper: float) -> Self:
        return cls("uniform", lower=lower, upper=upper)

    def bounded(self, lower: float, upper: float) -> Self:
        return replace(self, lower=max(self.lower, lower), upper=min(self.upper, upper))

    def ppf(self, probability: ArrayLike) -> Floats:
        shares = np.asarray(probability, dtype=float)
        return _msrm.prior_quantiles(to_json(asdict(self)), shares.ravel()).reshape(shares.shape)[
            ()
        ]


@dataclass(frozen=True)
class BayesianPriors:
    """`noise` is on each pair's variance; `filters` maps modality and parameter to a prior."""

    noise: Prior = field(default_factory=lambda: Prior.lognormal(-1, 1.5))
    loading_sd: float = 1.0
    offset_sd: float = 1.0
    filters: Mapping[Name, Mapping[str, Prior]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        assign(self, filters={name: dict(own) for name, own in self.filters.items()})
        priors = [self.noise, *(prior for own in self.filters.values() for prior in own.values())]
        if not all(isinstance(prior, Prior) for prior in priors):
            raise ValueError("The noise and filter priors must be Prior objects.")
        _require_positive(self, "loading_sd", "offset_sd")


def _require_positive(config: object, *names: str) -> None:
    for name in names:
        if not 0 < (value := getattr(config, name)) < math.inf:
            raise ValueError(f"{name} must be positive and finite, not {value!r}.")


def _require_counts(config: object, **least: int) -> None:
    for name, bound in least.items():
        value = getattr(config, name)
        if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < bound:
            raise ValueError(f"{name} must be an integer of at least {bound}, not {value!r}.")


@dataclass(frozen=True)
class SearchConfig:
    """The fields after physical_gradient_tolerance are accepted, and change nothing."""

    starts: int = 16
    maxiter: int = 1200
    ftol: float = 1e-12
    gtol: float = 1e-6
    physical_gradient_tolerance: float = _msrm.GRADIENT_GATE
    refine_maxiter: int = 0
    polish_max_parameters: int = 256
    n_jobs: int = 1
    conditioning: str = "none"
    r_init: bool = False
    relative_gradient_tolerance: float | None = None

    def __post_init__(self) -> None:
        _require_counts(self, starts=1, maxiter=1)
        _require_positive(self, "ftol", "gtol", "physical_gradient_tolerance")


@dataclass(frozen=True)
class SamplerConfig:
    """The sampler is Gibbs, so the fields that tune NUTS are accepted and change nothing."""

    chains: int = 4
    warmup: int = 1000
    draws: int = 1200
    target_accept: float = 0.99
    max_tree_depth: int = 10
    chain_method: str = "sequential"
    start_objective_window: float = 5.0
    start_jitter: float = 0.08
    mass_matrix: str = "dense"
    max_dense_parameters: int = 1024
    orientation_refresh: str = "none"

    def __post_init__(self) -> None:
        _require_counts(self, chains=1, warmup=1, draws=4)


@dataclass(frozen=True)
class SpectralConfig:
    """Accepted, and changes nothing: the exact model runs in its place."""

    rank: int
    padding: float
