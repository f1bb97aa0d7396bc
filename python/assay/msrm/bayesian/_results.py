"""What the GP model predicts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from assay import _msrm
from assay.msrm._data import assign, blanked, checked_times, frozen
from assay.msrm._wire import Flags, Floats, Tree


@dataclass(frozen=True, eq=False)
class GaussianMixtureSeries:
    """An equal mixture with one normal for each parameter draw. Components are draw by time by
    factor or feature, and NaN where not valid."""

    component_means: Floats
    component_variances: Floats
    times: Floats
    valid: Flags
    metadata: Tree

    def __post_init__(self) -> None:
        valid = np.asarray(self.valid)
        means = blanked(self.component_means, valid, axis=1)
        variances = blanked(self.component_variances, valid, axis=1)
        times = checked_times(self.times)
        if means.ndim != 3 or variances.shape != means.shape or times.shape != valid.shape:
            raise ValueError("The means and variances must be draw by time by feature.")
        assign(
            self,
            component_means=means,
            component_variances=variances,
            times=times,
            valid=frozen(valid, bool),
        )

    @property
    def _mixture(self) -> _msrm.Mixture:
        draws, times, columns = self.component_means.shape
        flat = draws, times * columns
        return _msrm.Mixture(
            self.component_means.reshape(flat), self.component_variances.reshape(flat)
        )

    def _shaped(self, entries: Floats) -> Floats:
        return entries.reshape(self.component_means.shape[1:])

    @cached_property
    def values(self) -> Floats:
        return frozen(self._shaped(self._mixture.mean()))

    @cached_property
    def within_parameter_variance(self) -> Floats:
        return frozen(self._shaped(self._mixture.within_variance()))

    @cached_property
    def between_parameter_variance(self) -> Floats:
        return frozen(self._shaped(self._mixture.between_variance()))

    @cached_property
    def variance(self) -> Floats:
        return frozen(self._shaped(self._mixture.variance()))

    @cached_property
    def std(self) -> Floats:
        return frozen(self._shaped(self._mixture.standard_deviation()))

    def interval(self, probability: float = 0.95) -> tuple[Floats, Floats]:
        """The central interval, from the mixture's own quantiles."""
        low, high = self._mixture.interval(probability)
        return self._shaped(low), self._shaped(high)

    def log_density(self, values: ArrayLike) -> Floats:
        """Of each entry on its own."""
        if np.shape(values) != self.values.shape:
            raise ValueError(f"The values must have the shape {self.values.shape}.")
        return frozen(self._shaped(self._mixture.log_density(frozen(values).ravel())))


@dataclass(frozen=True, eq=False)
class TrajectorySamples:
    """Whole paths: parameter draw by path draw by time by factor."""

    samples: Floats
    times: Floats
    valid: Flags
    metadata: Tree

    def __post_init__(self) -> None:
        samples = blanked(self.samples, np.asarray(self.valid), axis=2)
        assign(
            self, samples=samples, times=checked_times(self.times), valid=frozen(self.valid, bool)
        )
