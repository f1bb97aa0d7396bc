"""The response families. Each has unit energy, and a positive lag is a delay."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from assay import _msrm
from assay.msrm._data import assign, frozen
from assay.msrm._wire import Floats, Tree, to_json


@dataclass(frozen=True, eq=False)
class Kernel:
    normalization: ClassVar[str] = "continuous_l2"
    reference: ClassVar[str | None] = None

    def __post_init__(self) -> None:
        _msrm.support(self._json())

    def _tree(self) -> Tree:
        return {"family": type(self).__name__, **self.parameters}

    def _json(self) -> str:
        return to_json({"kernel": self._tree(), "estimate": False})

    @property
    def parameters(self) -> dict[str, float]:
        return {field.name: float(getattr(self, field.name)) for field in fields(self)}

    @property
    def positive_parameters(self) -> tuple[str, ...]:
        return tuple(name for name in self.parameters if name != "lag")

    @property
    def support(self) -> tuple[float, float]:
        low, high = _msrm.support(self._json())
        return low, high

    @property
    def peak_delay(self) -> float:
        return _msrm.peak_delay(self._json())

    @property
    def metadata(self) -> Tree:
        return {
            "family": type(self).__name__,
            "parameters": self.parameters,
            "support": self.support,
            "normalization": self.normalization,
            "reference": self.reference,
        }

    def with_parameters(self, **updates: float) -> Self:
        if unknown := updates.keys() - self.parameters.keys():
            raise ValueError(f"{type(self).__name__} has no parameter {min(unknown)!r}.")
        return replace(self, **updates)

    def to_coordinates(self) -> dict[str, float]:
        """The lag as it is, and the logarithms of the rest."""
        return {name: x if name == "lag" else math.log(x) for name, x in self.parameters.items()}

    def from_coordinates(self, coordinates: Mapping[str, float]) -> Self:
        values = {name: x if name == "lag" else math.exp(x) for name, x in coordinates.items()}
        return self.with_parameters(**values)

    def evaluate(self, lags: ArrayLike) -> Floats:
        points = np.asarray(lags, dtype=float)
        return _msrm.evaluate(self._json(), points.ravel()).reshape(points.shape)

    __call__ = evaluate


@dataclass(frozen=True)
class Identity(Kernel):
    normalization: ClassVar[str] = "unit_mass_impulse"


@dataclass(frozen=True)
class Gaussian(Kernel):
    width: float = 1.0
    lag: float = 0.0


@dataclass(frozen=True)
class Gamma(Kernel):
    shape: float = 3.0
    scale: float = 1.0
    lag: float = 0.0


@dataclass(frozen=True)
class DoubleGamma(Kernel):
    peak_shape: float = 6.0
    peak_scale: float = 1.0
    undershoot_shape: float = 16.0
    undershoot_scale: float = 1.0
    undershoot_ratio: float = 1 / 6
    lag: float = 0.0


@dataclass(frozen=True)
class BatemanSCR(Kernel):
    reference: ClassVar[str | None] = "Benedek and Kaernbach 2010"
    rise: float = 0.7
    decay: float = 3.0
    lag: float = 0.0


@dataclass(frozen=True, eq=False)
class SampledKernel(Kernel):
    """Linear between the points, and zero outside them."""

    lags: Floats
    values: Floats

    def __post_init__(self) -> None:
        assign(self, lags=frozen(self.lags), values=frozen(self.values))
        super().__post_init__()

    def _tree(self) -> Tree:
        return {**super()._tree(), "lags": self.lags.tolist(), "values": self.values.tolist()}

    @property
    def parameters(self) -> dict[str, float]:
        return {}


FAMILIES: dict[str, type[Kernel]] = {
    family.__name__: family
    for family in (Identity, Gaussian, Gamma, DoubleGamma, BatemanSCR, SampledKernel)
}


def kernel_from(tree: Tree) -> Kernel:
    return FAMILIES[tree["family"]](**{key: x for key, x in tree.items() if key != "family"})
