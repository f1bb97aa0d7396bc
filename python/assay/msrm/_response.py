"""A kernel, and how much of it is learned."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Self

from assay import _msrm
from assay.msrm._data import assign
from assay.msrm._kernels import Kernel, kernel_from
from assay.msrm._wire import Name, Names, Tree, to_json


@dataclass(frozen=True)
class Normal:
    mean: float
    sd: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.mean) and 0 < self.sd < math.inf):
            raise ValueError("Normal needs a finite mean, and a positive and finite sd.")


@dataclass(frozen=True)
class KernelPrior:
    """Draws the parameters that `reference` names towards it."""

    reference: Kernel | Mapping[str, float]
    strength: float

    def __post_init__(self) -> None:
        if not isinstance(self.reference, Kernel | Mapping):
            raise ValueError("A prior's reference must be a kernel, or map parameters to values.")
        if not 0 <= self.strength < math.inf:
            raise ValueError("A prior's strength must be finite, and not negative.")


@dataclass(frozen=True)
class Response:
    kernel: Kernel
    pooling: str = "partial"
    estimate: bool = True
    fixed: Mapping[str, float] = field(default_factory=dict)
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    pooling_strength: float = 1.0
    lag_prior: Normal | None = None
    prior: KernelPrior | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.kernel, Kernel):
            raise ValueError(f"A response needs a kernel, not {self.kernel!r}.")
        if not isinstance(self.lag_prior, Normal | None) or not isinstance(
            self.prior, KernelPrior | None
        ):
            raise ValueError("A lag_prior must be a Normal, and a prior a KernelPrior.")
        bounds = {name: tuple(ends) for name, ends in (self.bounds or {}).items()}
        assign(self, fixed=dict(self.fixed or {}), bounds=bounds)
        self.support_envelope()

    @classmethod
    def lag_only(
        cls,
        kernel: Kernel,
        *,
        pooling: str = "partial",
        bounds: Mapping[str, tuple[float, float]] | None = None,
        pooling_strength: float = 1.0,
        lag_prior: Normal | None = None,
    ) -> Self:
        if not isinstance(kernel, Kernel) or "lag" not in kernel.parameters:
            raise ValueError(f"{kernel!r} has no lag to learn.")
        shape = {name: kernel.parameters[name] for name in kernel.positive_parameters}
        return cls(kernel, pooling, True, shape, bounds or {}, pooling_strength, lag_prior)

    @staticmethod
    def preset(name: str) -> "Response":
        """For "bold", "skin_conductance", "pupil" or "rating", with its bounds and priors."""
        return responses_from({name: json.loads(_msrm.preset(name))}, Names())[name]

    def _tree(self) -> Tree:
        reference = self.prior.reference if self.prior else {}
        if isinstance(reference, Kernel) and type(reference) is not type(self.kernel):
            raise ValueError("A prior's reference must be of the response's own family.")
        return {
            "kernel": self.kernel._tree(),
            "pooling": self.pooling,
            "estimate": self.estimate,
            "fixed": self.fixed,
            "bounds": self.bounds,
            "pooling_strength": self.pooling_strength,
            "lag_prior": asdict(self.lag_prior) if self.lag_prior else None,
            "prior_reference": reference.parameters if isinstance(reference, Kernel) else reference,
            "prior_strength": self.prior.strength if self.prior else 0,
        }

    def initial_kernel(self) -> Kernel:
        return self.kernel.with_parameters(**self.fixed)

    @property
    def free_parameters(self) -> tuple[str, ...]:
        return tuple(
            name for name in self.kernel.parameters if self.estimate and name not in self.fixed
        )

    def parameter_bounds(self) -> dict[str, tuple[float, float]]:
        box, _ = _msrm.describe_response(to_json(self._tree()))
        return {
            name: (low, high) for name, (low, high) in zip(self.kernel.parameters, box, strict=True)
        }

    def support_envelope(self) -> tuple[float, float]:
        """Holds the support of every kernel within the bounds."""
        _, (low, high) = _msrm.describe_response(to_json(self._tree()))
        return low, high

    @property
    def metadata(self) -> Tree:
        return self.initial_kernel().metadata | {
            "pooling": self.pooling,
            "estimate": self.estimate,
            "fixed": dict(self.fixed),
            "free_parameters": self.free_parameters,
            "bounds": self.parameter_bounds(),
            "support_envelope": self.support_envelope(),
            "lag_prior": self.lag_prior,
            "prior": self.prior,
        }


def responses_tree(responses: Mapping[Name, Response]) -> dict[Name, Tree]:
    if not isinstance(responses, Mapping) or not all(
        isinstance(x, Response) for x in responses.values()
    ):
        raise ValueError("The responses must map modalities to Response objects.")
    return {modality: response._tree() for modality, response in responses.items()}


def responses_from(trees: Tree, names: Names) -> dict[Name, Response]:
    responses = {}
    for modality, tree in trees.items():
        given: Tree = dict(tree, kernel=kernel_from(tree["kernel"]))
        prior = KernelPrior(given.pop("prior_reference"), given.pop("prior_strength"))
        given["lag_prior"] = tree["lag_prior"] and Normal(**tree["lag_prior"])
        responses[names[modality]] = Response(**given, prior=prior if prior.reference else None)
    return responses
